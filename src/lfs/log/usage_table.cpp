#include "lfs/log/usage_table.hpp"

#include <algorithm>

#include "lfs/format/summary.hpp"
#include "lfs/store/tree.hpp"

namespace lfs {
namespace {

constexpr size_t kChangesLookedAhead = 512;

void lower_to(std::optional<Sector>& lowest, std::optional<Sector> sector) {
  if (sector && (!lowest || *sector < *lowest)) {
    lowest = sector;
  }
}

[[noreturn]] void fail_usage_mismatch(Sector sector) {
  fail(EIO, "the usage table is wrong at offset {}", byte_offset(sector));
}

}  // namespace

bool is_cleanable(const SegmentEntry& segment, const Superblock& super) {
  if (segment.is_empty() || segment.is_stuck()) {
    return false;
  }
  const uint64_t capacity = blocks_fitting(segment.sectors, super);
  return segment.live_sectors / kSectorsPerBlock + capacity / 64 < capacity;
}

PageSummary summarise(const UsagePage& page, const Superblock& super) {
  PageSummary summary{};
  double least = 1;
  Generation oldest = UINT32_MAX;
  for (const SegmentEntry& segment : page.segments()) {
    summary.empty_segments += segment.is_empty() ? 1 : 0;
    summary.unaligned_segments += segment.is_aligned() ? 0 : 1;
    if (is_cleanable(segment, super)) {
      ++summary.cleanable_segments;
      least = std::min(least, segment.utilisation());
      oldest = std::min<Generation>(oldest, segment.written);
    }
  }
  if (summary.cleanable_segments > 0) {
    summary.least_utilisation = static_cast<uint16_t>(least * PageSummary::kFull);
    summary.oldest = oldest;
  }
  return summary;
}

bool is_well_formed(const UsagePage& page, uint64_t number, const Superblock& super) {
  if (page.count > kSegmentsPerPage) {
    return false;
  }
  const Extent area = super.segment_area();
  const Extent range{Sector{number * super.page_sectors}, super.page_sectors};
  const uint64_t longest = std::min(range.sectors, kMaxSegmentBytes / kSectorBytes);
  Sector earliest;
  for (const SegmentEntry& segment : page.segments()) {
    const Extent extent = segment.extent();
    if (extent.start < earliest || !range.contains(extent.start) || !area.contains(extent) ||
        extent.bytes() < kMinSegmentBytes || extent.sectors > longest) {
      return false;
    }
    earliest = extent.end();
  }
  return true;
}

UsageTable::UsageTable(Store& store, const Superblock& super)
    : store_(store),
      super_(super),
      completed_(store.state().generation),
      free_blocks_(store.totals().empty_blocks) {}

const UsagePage& UsageTable::page(uint64_t number) const {
  static const UsagePage kEmpty{};
  const Pointer pointer = TreeReader(store_, store_.state().usage_table).find({number});
  if (pointer.is_hole()) {
    return kEmpty;
  }
  const auto& page = view_as<UsagePage>(store_.read(pointer));
  // A dirty page was checked when it was read.
  if (page.count > kSegmentsPerPage ||
      (!pointer.is_dirty() && !is_well_formed(page, number, super_))) {
    fail_usage_mismatch({number * super_.page_sectors});
  }
  return page;
}

std::span<const PageSummary> UsageTable::summaries_from(uint64_t number) const {
  using Summaries = std::array<PageSummary, kSummariesPerBlock>;
  static const Summaries kEmpty{};
  const Block* block =
      TreeReader(store_, store_.state().usage_index).read({number / kSummariesPerBlock});
  const auto rest = std::span(block != nullptr ? view_as<Summaries>(*block) : kEmpty)
                        .subspan(number % kSummariesPerBlock);
  return rest.first(std::min(rest.size(), super_.usage_pages() - number));
}

UsageTable::Place UsageTable::locate(Sector sector) const {
  // A segment may reach into the next page's range, but no further.
  const uint64_t own = page_of(sector);
  for (const uint64_t number : {own, own - 1}) {
    const auto segments = page(number).segments();
    const auto after = std::ranges::partition_point(
        segments, [&](const SegmentEntry& segment) { return segment.start <= sector.value; });
    if (after != segments.begin() && (after - 1)->extent().contains(sector)) {
      return {number, static_cast<size_t>(after - 1 - segments.begin())};
    }
  }
  fail_usage_mismatch(sector);
}

SegmentEntry UsageTable::segment_at(Sector sector) const {
  const Place place = locate(sector);
  return page(place.page).entries[place.slot];
}

UsagePage& UsageTable::edit_page(uint64_t number) {
  auto& page = edit_as<UsagePage>(TreeWriter(store_, store_.state().usage_table).edit({number}));
  stale_summaries_.insert(number);
  return page;
}

bool UsageTable::is_free(const SegmentEntry& segment) const {
  return segment.is_empty() && segment.emptied <= completed_ && !is_open(segment);
}

void UsageTable::account(const SegmentEntry& segment, int sign) {
  const auto scaled = [sign](uint64_t amount) { return sign > 0 ? amount : 0 - amount; };
  const uint64_t capacity = scaled(blocks_fitting(segment.sectors, super_));
  Totals& totals = store_.edit_totals();
  totals.segments += scaled(1);
  totals.segment_sectors += scaled(segment.sectors);
  totals.aligned_sectors += scaled(segment.is_aligned() ? segment.sectors.value() : 0);
  totals.capacity_blocks += capacity;
  totals.live_sectors += scaled(segment.live_sectors);
  totals.longest_segment_sectors = std::max(totals.longest_segment_sectors, segment.sectors);
  if (!segment.is_empty()) {
    return;
  }
  totals.empty_blocks += capacity;
  if (is_free(segment)) {
    free_blocks_ += capacity;
  } else if (!is_open(segment)) {
    Waiting& waiting = waiting_[segment.emptied % 2];
    waiting.blocks += capacity;
    lower_to(waiting.lowest, segment.extent().start);
  }
}

void UsageTable::apply(const UsageChange& change) {
  const Place place = locate(change.extent.start);
  SegmentEntry& segment = edit_page(place.page).entries[place.slot];
  const auto sectors = static_cast<uint32_t>(change.extent.sectors);
  if (change.kind == UsageChange::Kind::kRelease && segment.live_sectors < sectors) {
    fail_usage_mismatch(change.extent.start);
  }

  // Nothing below can fail.
  account(segment, -1);
  switch (change.kind) {
    case UsageChange::Kind::kClaim:
      segment.written = store_.generation();
      segment.temperature = change.temperature;
      segment.live_sectors += sectors;
      break;
    case UsageChange::Kind::kRelease:
      segment.live_sectors -= sectors;
      segment.flags &= static_cast<uint8_t>(~SegmentEntry::kStuck);  // the damage may be gone
      break;
    case UsageChange::Kind::kSegmentClosed:
      open_.erase(change.extent.start);
      break;
  }
  if (segment.is_empty()) {
    segment.emptied = store_.generation();
    segment.written = 0;
  }
  account(segment, 1);
}

// So that they are read together, not one by one.
Miss UsageTable::pages_missed_by_changes() const {
  std::set<uint64_t> numbers;
  for (const UsageChange& change : store_.usage_changes()) {
    numbers.insert(page_of(change.extent.start));
    if (numbers.size() == kChangesLookedAhead) {
      break;
    }
  }
  Miss miss;
  for (const uint64_t number : numbers) {
    try {
      const Pointer pointer = TreeReader(store_, store_.state().usage_table).find({number});
      if (pointer.is_stored() && !store_.find(pointer)) {
        miss.pointers.push_back(pointer);
      }
    } catch (const Miss&) {
      break;
    }
  }
  return miss;
}

void UsageTable::settle() {
  store_.keep();
  std::deque<UsageChange>& changes = store_.usage_changes();
  while (!changes.empty() || !stale_summaries_.empty()) {
    try {
      for (; !changes.empty(); store_.keep()) {
        apply(UsageChange(changes.front()));
        changes.pop_front();
      }
    } catch (Miss& miss) {
      for (const Pointer& pointer : pages_missed_by_changes().pointers) {
        if (pointer != miss.pointers.front()) {
          miss.pointers.push_back(pointer);
        }
      }
      throw;
    }
    refresh_summaries();
  }
}

void UsageTable::refresh_summaries() {
  while (!stale_summaries_.empty()) {
    const uint64_t number = *stale_summaries_.begin();
    const PageSummary summary = summarise(page(number), super_);
    if (summary != summaries_from(number).front()) {
      Block& block =
          TreeWriter(store_, store_.state().usage_index).edit({number / kSummariesPerBlock});
      edit_as<PageSummary>(
          std::span(block).subspan(number % kSummariesPerBlock * sizeof(summary))) = summary;
      store_.keep();
    }
    stale_summaries_.erase(number);
  }
}

void UsageTable::set_stuck(Sector segment, bool stuck) {
  const Place place = locate(segment);
  le8& flags = edit_page(place.page).entries[place.slot].flags;
  flags =
      static_cast<uint8_t>(stuck ? flags | SegmentEntry::kStuck : flags & ~SegmentEntry::kStuck);
  store_.keep();
}

void UsageTable::clear() {
  Totals& totals = store_.edit_totals();
  totals.longest_segment_sectors = 0;
  for (const auto sum : {&Totals::segments, &Totals::segment_sectors, &Totals::aligned_sectors,
                         &Totals::capacity_blocks, &Totals::empty_blocks, &Totals::live_sectors}) {
    totals.*sum = 0;
  }
  free_blocks_ = 0;
  waiting_ = {};
  stale_summaries_.clear();
  store_.usage_changes().clear();
  store_.keep();
}

void UsageTable::recut(uint64_t number, std::span<const SegmentEntry> segments) {
  invariant(segments.size() <= kSegmentsPerPage, "the segments fit the page");
  UsagePage& edited = edit_page(number);
  for (const SegmentEntry& segment : edited.segments()) {
    account(segment, -1);
  }
  edited = {.count = static_cast<uint32_t>(segments.size())};
  std::ranges::copy(segments, edited.entries.begin());
  invariant(is_well_formed(edited, number, super_), "the segments belong in the page");
  for (const SegmentEntry& segment : segments) {
    account(segment, 1);
  }
  lower_to(lowest_freed_, Sector{number * super_.page_sectors});
  store_.keep();
}

void UsageTable::open(Extent segment) {
  open_.insert(segment.start);
  free_blocks_ -= std::min(free_blocks_, blocks_fitting(segment.sectors, super_));
}

void UsageTable::give_back(Extent segment) {
  open_.erase(segment.start);
  free_blocks_ += blocks_fitting(segment.sectors, super_);
  lower_to(lowest_freed_, segment.start);
}

void UsageTable::checkpoint_completed(Generation generation) {
  const Waiting freed = std::exchange(waiting_[generation % 2], {});
  completed_ = generation;
  free_blocks_ += freed.blocks;
  lower_to(lowest_freed_, freed.lowest);
}

}  // namespace lfs
