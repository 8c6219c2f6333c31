#include "cleaner/victims.hpp"

#include <algorithm>

namespace tracklfs::cleaner {
namespace {

constexpr uint64_t kWindowPages = 4096;
constexpr size_t kMaxPagesOpened = 96;

}  // namespace

std::vector<VictimFinder::Page> VictimFinder::next_pages(const Query& query) {
  if (window_start_ >= volume_.shape().usage_pages) {
    window_start_ = 0;
  }
  const uint64_t end = std::min(window_start_ + kWindowPages, volume_.shape().usage_pages);
  std::vector<Page> pages;
  const auto consider = [&](uint64_t number, const lfs::UsageIndexEntry& entry) {
    const Candidate best{entry.min_utilisation / lfs::UsageIndexEntry::kFull,
                         query.age_since(entry.oldest)};
    if (entry.cleanable_segments > 0 && best.utilisation <= query.max_utilisation) {
      pages.push_back({query.policy.merit(best), number});
    }
  };
  lfs::Segments& segments = volume_.segments();
  segments.update();
  segments.visit_index(window_start_, end, consider);
  for (const uint64_t number : shortlist_) {
    if (number < window_start_ || number >= end) {
      segments.visit_index(number, number + 1, consider);
    }
  }
  window_start_ = end;

  std::ranges::stable_sort(pages, std::greater(), &Page::merit_bound);
  pages.resize(std::min(pages.size(), kMaxPagesOpened));
  shortlist_.clear();
  for (const Page& page : pages) {
    shortlist_.push_back(page.number);
  }
  return pages;
}

void VictimFinder::add_victims_of(uint64_t page, const Query& query, std::vector<Victim>& best) {
  volume_.segments().visit_page(page, [&](const lfs::SegmentStatus& status) {
    const lfs::SegmentEntry& segment = status.entry;
    const Candidate candidate{segment.occupancy(), query.age_since(segment.written)};
    const double merit = query.policy.merit(candidate);
    if ((best.size() < query.count || merit > best.back().merit) &&
        candidate.utilisation <= query.max_utilisation &&
        lfs::is_cleanable(segment, volume_.superblock()) && status.may_be_emptied()) {
      best.insert(std::ranges::upper_bound(best, merit, std::greater(), &Victim::merit),
                  {merit, segment});
      best.resize(std::min(best.size(), query.count));
    }
  });
}

std::vector<lfs::SegmentEntry> VictimFinder::find(const Policy& policy, size_t count,
                                                  double max_utilisation) {
  const Query query{policy, count, max_utilisation, volume_.segments().space().generation};
  const uint64_t windows = divide_up(volume_.shape().usage_pages, kWindowPages);
  std::vector<Victim> best;
  for (uint64_t window = 0; window < windows && best.empty(); ++window) {
    for (const Page& page : next_pages(query)) {
      if (best.size() == count && page.merit_bound <= best.back().merit) {
        break;
      }
      add_victims_of(page.number, query, best);
    }
  }
  std::vector<lfs::SegmentEntry> segments;
  segments.reserve(best.size());
  for (const Victim& victim : best) {
    segments.push_back(victim.segment);
  }
  return segments;
}

}  // namespace tracklfs::cleaner
