#include "lfs/upkeep/segments.hpp"

#include <algorithm>

namespace tracklfs::lfs {

void Segments::update() {
  parts_.store.transact([&](Irreversible& tx) { parts_.usage.apply_changes(tx); });
}

Space::Status Segments::space() {
  return parts_.store.transact([&](const Transaction& tx) { return parts_.space.status(tx); });
}

Space::Status Segments::updated_space() {
  return parts_.store.transact([&](Irreversible& tx) {
    parts_.usage.apply_changes(tx);
    return parts_.space.status(tx);
  });
}

uint64_t Segments::free_blocks() {
  return parts_.store.transact([&](const Transaction&) { return parts_.usage.free_blocks(); });
}

void Segments::visit_index(uint64_t first_page, uint64_t end_page,
                           const std::function<void(uint64_t, const UsageIndexEntry&)>& visit) {
  uint64_t next = first_page;  // a miss resumes here
  parts_.store.transact([&](const Transaction& tx) {
    while (next < end_page) {
      const auto entries = parts_.usage.index_from(tx, next);
      for (const UsageIndexEntry& entry :
           entries.first(std::min(entries.size(), end_page - next))) {
        visit(next++, entry);
      }
    }
  });
}

UsageIndexEntry Segments::index_entry(uint64_t page) {
  return parts_.store.transact(
      [&](const Transaction& tx) { return parts_.usage.index_from(tx, page).front(); });
}

void Segments::visit_page(const Transaction& tx, uint64_t page,
                          const std::function<void(const SegmentStatus&)>& visit) const {
  const Sector log_copy{tx.state().log_copy};
  for (const SegmentEntry& entry : parts_.usage.page(tx, page).segments()) {
    visit({.entry = entry,
           .open = parts_.usage.is_open(entry),
           .free = parts_.usage.is_free(entry),
           .holds_checkpoint = entry.extent().contains(log_copy)});
  }
}

void Segments::add_page(const Transaction& tx, uint64_t page,
                        std::vector<SegmentStatus>& segments) const {
  visit_page(tx, page, [&](const SegmentStatus& segment) { segments.push_back(segment); });
}

void Segments::visit_page(uint64_t page, const std::function<void(const SegmentStatus&)>& visit) {
  parts_.store.transact([&](const Transaction& tx) { visit_page(tx, page, visit); });
}

std::vector<SegmentStatus> Segments::page(uint64_t page) {
  std::vector<SegmentStatus> segments;
  parts_.store.transact([&](const Transaction& tx) { add_page(tx, page, segments); });
  return segments;
}

// A segment may start in the page before.
std::optional<SegmentEntry> Segments::holding(Sector sector) {
  const uint64_t own = page_of(sector);
  for (uint64_t number = std::max<uint64_t>(own, 1) - 1; number < std::min(own + 1, pages());
       ++number) {
    for (const SegmentStatus& segment : page(number)) {
      if (segment.entry.extent().contains(sector)) {
        return segment.entry;
      }
    }
  }
  return std::nullopt;
}

std::vector<SegmentStatus> Segments::updated_page(uint64_t page) {
  std::vector<SegmentStatus> segments;
  parts_.store.transact([&](Irreversible& tx) {
    parts_.usage.apply_changes(tx);
    add_page(tx, page, segments);
  });
  return segments;
}

std::vector<Extent> Segments::withdraw_run(uint64_t page, Extent range) {
  return parts_.store.transact([&](Irreversible& tx) {
    parts_.usage.apply_changes(tx);
    std::vector<Extent> run;
    if (parts_.usage.index_from(tx, page).front().empty_segments == 0) {
      return run;
    }
    const Space::Status space = parts_.space.status(tx);
    for (const SegmentEntry& segment : parts_.usage.page(tx, page).segments()) {
      const Extent extent = segment.extent();
      const bool wanted = range.contains(extent) && parts_.usage.is_free(segment);
      const int64_t floor = run.empty() ? space.segment : space.watermarks.bulk_reserve;
      if (wanted && parts_.space.headroom(tx) >= floor &&
          (run.empty() || run.back().end() == extent.start)) {
        parts_.allocator.withdraw(tx, segment);
        run.push_back(extent);
      } else if (!run.empty()) {
        break;
      }
    }
    return run;
  });
}

void Segments::give_back(std::span<const Extent> run) {
  parts_.store.transact([&](Irreversible& tx) {
    for (const Extent segment : run) {
      parts_.usage.give_back(tx, segment);
    }
  });
}

std::span<const SegmentEntry> Segments::part_in(uint64_t page,
                                                std::span<const SegmentEntry> segments) const {
  return std::ranges::equal_range(segments, page, {}, [this](const SegmentEntry& segment) {
    return page_of(segment.extent().start);
  });
}

bool Segments::fits(const Transaction& tx, uint64_t page,
                    std::span<const SegmentEntry> segments) const {
  if (segments.empty()) {
    return true;
  }
  const size_t here = part_in(page, segments).size();
  const size_t next = part_in(page + 1, segments).size();
  const uint64_t longest = std::ranges::max(segments, {}, &SegmentEntry::sectors).sectors;
  return here + next == segments.size() && std::max(here, next) <= kSegmentsPerPage &&
         parts_.space.allows_segments_of(tx, longest);
}

bool Segments::recut(uint64_t page, const Recutter& recutter) {
  const uint64_t end = std::min(page + 2, pages());
  return parts_.store.transact([&](Irreversible& tx) {
    if (parts_.usage.stored_pages(tx) < end) {
      return false;  // a resize has erased one of the pages, or has yet to make it
    }
    parts_.usage.apply_changes(tx);
    std::vector<SegmentStatus> present;
    for (uint64_t number = page; number < end; ++number) {
      add_page(tx, number, present);
    }
    const int64_t budget = parts_.space.headroom(tx) - parts_.space.watermarks(tx).bulk_reserve;
    const auto wanted = recutter(present, budget, tx.generation());
    if (!wanted || !fits(tx, page, *wanted)) {
      return false;
    }
    const auto write = [&](std::span<const SegmentEntry> segments) {
      for (uint64_t number = page; number < end; ++number) {
        parts_.usage.recut(tx, number, part_in(number, segments));
      }
    };
    std::vector<SegmentEntry> unchanged(present.size());
    std::ranges::transform(present, unchanged.begin(), &SegmentStatus::entry);
    write(unchanged);  // may miss; afterwards both pages are dirty, so the change is whole
    write(*wanted);
    parts_.allocator.reset(tx);
    return true;
  });
}

void Segments::set_fast_band(Sector end) {
  parts_.store.transact([&](Irreversible& tx) { parts_.allocator.set_fast_band(tx, end); });
}

uint64_t Segments::fast_band_room(uint64_t wanted) {
  return parts_.store.transact([&](Irreversible& tx) {
    parts_.allocator.gather(tx, wanted, Allocator::Zone::kFastBand);
    return parts_.allocator.gathered_blocks(Allocator::Zone::kFastBand);
  });
}

}  // namespace tracklfs::lfs
