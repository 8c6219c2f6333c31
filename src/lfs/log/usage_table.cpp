#include "lfs/log/usage_table.hpp"

#include <algorithm>

#include "lfs/format/summary.hpp"
#include "lfs/store/tree.hpp"
#include "lfs/tables/lifetimes.hpp"

namespace tracklfs::lfs {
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

std::optional<size_t> slot_holding(const UsagePage& page, Sector sector) {
  const auto segments = page.segments();
  const auto after = std::ranges::partition_point(
      segments, [&](const SegmentEntry& segment) { return segment.start <= sector.value; });
  if (after == segments.begin() || !(after - 1)->extent().contains(sector)) {
    return std::nullopt;
  }
  return static_cast<size_t>(after - 1 - segments.begin());
}

// Null unless the whole way to it is in memory. Snapshots never share the table, so its blocks lie
// where their pointers say.
BlockRef cached_usage_page(const Transaction& tx, uint64_t number) {
  Entries entries = Root(tx.state().usage_table).entries();
  if (number >= entries.reach()) {
    return nullptr;
  }
  for (BlockRef block;; entries = {*block, entries.level - 1}) {
    const Pointer pointer = entries.pointer(number / entries.blocks_each());
    block = pointer.is_dirty() ? tx.find(pointer)
                               : tx.find(Location{pointer.extent(), pointer.checksum});
    if (!block || entries.level == 0) {
      return block;
    }
    number %= entries.blocks_each();
  }
}

}  // namespace

bool is_cleanable(const SegmentEntry& segment, const Superblock& super) {
  if (segment.is_empty() || segment.is_stuck() || segment.is_copy()) {
    return false;
  }
  const uint64_t capacity = blocks_fitting(segment.sectors, super);
  return segment.occupied_sectors() / kSectorsPerBlock + capacity / 64 < capacity;
}

bool is_sound_pair(const SegmentEntry& original, const SegmentEntry& copy) {
  return original.is_original() && copy.is_copy() && original.twin == copy.start &&
         copy.twin == original.start && original.live_sectors == copy.live_sectors &&
         original.sectors <= copy.sectors;
}

UsageIndexEntry index_entry_of(const UsagePage& page, const Superblock& super) {
  UsageIndexEntry index_entry{};
  double least = 1;
  Generation oldest = UINT32_MAX;
  for (const SegmentEntry& segment : page.segments()) {
    index_entry.empty_segments += segment.is_empty() ? 1 : 0;
    index_entry.unaligned_segments += segment.is_aligned() ? 0 : 1;
    if (is_cleanable(segment, super)) {
      ++index_entry.cleanable_segments;
      least = std::min(least, segment.occupancy());
      oldest = std::min<Generation>(oldest, segment.written);
    }
  }
  if (index_entry.cleanable_segments > 0) {
    index_entry.min_utilisation = static_cast<uint16_t>(least * UsageIndexEntry::kFull);
    index_entry.oldest = oldest;
  }
  return index_entry;
}

bool is_well_formed(const UsagePage& page, uint64_t number, const Superblock& super,
                    const Shape& shape) {
  if (page.count > kSegmentsPerPage) {
    return false;
  }
  const Extent area = shape.segment_area;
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

UsageTable::UsageTable(const Superblock& super, const Shape& shape,
                       const CheckpointRecord& checkpoint)
    : super_(super),
      shape_(shape),
      completed_(checkpoint.generation),
      free_blocks_(checkpoint.totals.empty_blocks) {}

const UsagePage& UsageTable::page(const Transaction& tx, uint64_t number) const {
  static const UsagePage kEmpty{};
  const Pointer pointer = TreeReader(tx, tx.state().usage_table).find({number});
  if (pointer.is_hole()) {
    return kEmpty;
  }
  const auto& page = view_as<UsagePage>(tx.read(pointer));
  // A dirty page was checked when it was read.
  if (page.count > kSegmentsPerPage ||
      (!pointer.is_dirty() && !is_well_formed(page, number, super_, shape_))) {
    fail_usage_mismatch({number * super_.page_sectors});
  }
  return page;
}

std::span<const UsageIndexEntry> UsageTable::index_from(const Transaction& tx,
                                                        uint64_t number) const {
  using IndexBlock = std::array<UsageIndexEntry, kIndexEntriesPerBlock>;
  static const IndexBlock kEmpty{};
  const Block* block =
      TreeReader(tx, tx.state().usage_index).read({number / kIndexEntriesPerBlock});
  const auto rest = std::span(block != nullptr ? view_as<IndexBlock>(*block) : kEmpty)
                        .subspan(number % kIndexEntriesPerBlock);
  // A walk may have begun before the volume shrank.
  return rest.first(std::min(rest.size(), std::max(shape_.usage_pages, number + 1) - number));
}

UsageTable::Place UsageTable::locate(const Transaction& tx, Sector sector) const {
  // A segment may reach into the next page's range, but no further.
  const uint64_t own = page_of(sector);
  for (const uint64_t number : {own, own - 1}) {
    if (const std::optional<size_t> slot = slot_holding(page(tx, number), sector)) {
      return {number, *slot};
    }
  }
  fail_usage_mismatch(sector);
}

SegmentEntry UsageTable::segment_at(const Transaction& tx, Sector sector) const {
  const Place place = locate(tx, sector);
  return page(tx, place.page).entries[place.slot];
}

std::optional<uint8_t> UsageTable::cached_temperature_at(const Transaction& tx,
                                                         Sector sector) const {
  const uint64_t own = page_of(sector);
  for (const uint64_t number : {own, own - 1}) {
    const BlockRef block = cached_usage_page(tx, number);
    if (!block || view_as<UsagePage>(*block).count > kSegmentsPerPage) {
      break;
    }
    const auto& page = view_as<UsagePage>(*block);
    if (const std::optional<size_t> slot = slot_holding(page, sector)) {
      return page.entries[*slot].temperature.value();
    }
  }
  return std::nullopt;
}

UsagePage& UsageTable::edit_page(Irreversible& tx, uint64_t number) {
  auto& page = edit_as<UsagePage>(TreeWriter(tx, tx.state().usage_table).edit({number}));
  stale_pages_.insert(number);
  return page;
}

bool UsageTable::is_free(const SegmentEntry& segment) const {
  return segment.is_empty() && segment.emptied <= completed_ && !is_open(segment);
}

void UsageTable::account(Irreversible& tx, const SegmentEntry& segment, int sign) {
  const auto scaled = [sign](uint64_t amount) { return sign > 0 ? amount : 0 - amount; };
  const uint64_t capacity = scaled(blocks_fitting(segment.sectors, super_));
  Totals& totals = tx.edit_totals();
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

// Null for a segment that is not the first of a pair, nor about to be.
SegmentEntry* UsageTable::edit_copy_of(Irreversible& tx, const SegmentEntry& segment) {
  const auto opened = open_pairs_.find(segment.extent().start);
  if (!segment.is_paired() && opened == open_pairs_.end()) {
    return nullptr;
  }
  const Place place = locate(tx, segment.is_paired() ? Sector{segment.twin} : opened->second);
  SegmentEntry& copy = edit_page(tx, place.page).entries[place.slot];
  if (segment.is_paired() && !is_sound_pair(segment, copy)) {
    fail_usage_mismatch(segment.extent().start);
  }
  return &copy;
}

void UsageTable::apply(Irreversible& tx, const UsageChange& change) {
  if (change.kind == UsageChange::Kind::kDeath) {
    tx.count_as_not_held(change.held_bytes());
    hold_or_free(tx, change.run(), tx.generation());
    return;
  }
  const Place place = locate(tx, change.extent.start);
  SegmentEntry& segment = edit_page(tx, place.page).entries[place.slot];
  if (change.kind == UsageChange::Kind::kRelease && segment.live_sectors < change.extent.sectors) {
    fail_usage_mismatch(change.extent.start);
  }
  SegmentEntry* copy = edit_copy_of(tx, segment);

  // Nothing below can fail.
  apply_to(tx, segment, change, copy != nullptr ? copy->extent().start : Sector{}, false);
  if (copy != nullptr) {
    apply_to(tx, *copy, change, segment.extent().start, true);
  }
}

void UsageTable::apply_to(Irreversible& tx, SegmentEntry& segment, const UsageChange& change,
                          Sector twin, bool is_copy) {
  const auto sectors = static_cast<uint32_t>(change.extent.sectors);
  account(tx, segment, -1);
  switch (change.kind) {
    case UsageChange::Kind::kClaim:
      segment.set_twin(twin, is_copy);
      segment.written = tx.generation();
      segment.temperature = change.temperature;
      segment.live_sectors += sectors;
      segment.overhead_sectors = 0;
      break;
    case UsageChange::Kind::kRelease:
      segment.live_sectors -= sectors;
      segment.flags &= static_cast<uint8_t>(~SegmentEntry::kStuck);  // the damage may be gone
      break;
    case UsageChange::Kind::kSegmentClosed:
      segment.overhead_sectors = change.overhead_sectors;
      open_.erase(segment.extent().start);
      open_pairs_.erase(segment.extent().start);
      break;
    case UsageChange::Kind::kDeath:
      break;
  }
  if (segment.is_empty()) {
    segment.emptied = tx.generation();
    segment.written = 0;
  }
  account(tx, segment, 1);
}

// So that they are read together, not one by one.
Miss UsageTable::pages_missed_by_changes(const Transaction& tx) const {
  std::set<uint64_t> numbers;
  for (const UsageChange& change : tx.usage_changes()) {
    if (change.kind != UsageChange::Kind::kDeath) {
      numbers.insert(page_of(change.extent.start));
    }
    if (numbers.size() == kChangesLookedAhead) {
      break;
    }
  }
  Miss miss;
  for (const uint64_t number : numbers) {
    try {
      const Pointer pointer = TreeReader(tx, tx.state().usage_table).find({number});
      if (pointer.is_stored() && !tx.find(pointer)) {
        miss.blocks.push_back(tx.locate(pointer));
      }
    } catch (const Miss&) {
      break;
    }
  }
  return miss;
}

void UsageTable::apply_changes(Irreversible& tx) {
  tx.keep();
  std::deque<UsageChange>& changes = tx.edit_usage_changes();
  while (!changes.empty() || !stale_pages_.empty()) {
    try {
      for (; !changes.empty(); tx.keep()) {
        apply(tx, UsageChange(changes.front()));
        changes.pop_front();
      }
    } catch (Miss& miss) {
      for (const Location& block : pages_missed_by_changes(tx).blocks) {
        if (block != miss.blocks.front()) {
          miss.blocks.push_back(block);
        }
      }
      throw;
    }
    refresh_index(tx);
  }
}

void UsageTable::refresh_index(Irreversible& tx) {
  while (!stale_pages_.empty()) {
    const uint64_t number = *stale_pages_.begin();
    const UsageIndexEntry index_entry = index_entry_of(page(tx, number), super_);
    if (index_entry != index_from(tx, number).front()) {
      Block& block = TreeWriter(tx, tx.state().usage_index).edit({number / kIndexEntriesPerBlock});
      edit_as<UsageIndexEntry>(std::span(block).subspan(number % kIndexEntriesPerBlock *
                                                        sizeof(index_entry))) = index_entry;
      tx.keep();
    }
    stale_pages_.erase(number);
  }
}

void UsageTable::set_stuck(Irreversible& tx, Sector segment, bool stuck) {
  const Place place = locate(tx, segment);
  le8& flags = edit_page(tx, place.page).entries[place.slot].flags;
  flags =
      static_cast<uint8_t>(stuck ? flags | SegmentEntry::kStuck : flags & ~SegmentEntry::kStuck);
  tx.keep();
}

void UsageTable::clear(Irreversible& tx) {
  Totals& totals = tx.edit_totals();
  totals.longest_segment_sectors = 0;
  for (const auto sum : {&Totals::segments, &Totals::segment_sectors, &Totals::aligned_sectors,
                         &Totals::capacity_blocks, &Totals::empty_blocks, &Totals::live_sectors}) {
    totals.*sum = 0;
  }
  free_blocks_ = 0;
  waiting_ = {};
  stale_pages_.clear();
  tx.edit_usage_changes().clear();
  tx.keep();
}

void UsageTable::recut(Irreversible& tx, uint64_t number, std::span<const SegmentEntry> segments) {
  invariant(segments.size() <= kSegmentsPerPage, "the segments fit the page");
  UsagePage& edited = edit_page(tx, number);
  for (const SegmentEntry& segment : edited.segments()) {
    account(tx, segment, -1);
  }
  edited = {.count = static_cast<uint32_t>(segments.size())};
  std::ranges::copy(segments, edited.entries.begin());
  invariant(is_well_formed(edited, number, super_, shape_), "the segments belong in the page");
  for (const SegmentEntry& segment : segments) {
    account(tx, segment, 1);
  }
  lower_to(lowest_freed_, Sector{number * super_.page_sectors});
  tx.keep();
}

uint64_t UsageTable::stored_pages(const Transaction& tx) const {
  return TreeReader(tx, tx.state().usage_table).counts().blocks;
}

void UsageTable::erase_last_page(Irreversible& tx, uint64_t number) {
  apply_changes(tx);
  invariant(page(tx, number).count == 0, "a page that is erased lists no segment");
  TreeWriter(tx, tx.state().usage_table).erase({number});
  if (number % kIndexEntriesPerBlock == 0) {
    TreeWriter(tx, tx.state().usage_index).erase({number / kIndexEntriesPerBlock});
  }
  tx.keep();
}

void UsageTable::set_held(Irreversible& tx, const SegmentEntry& segment, bool held) {
  account(tx, segment, -1);
  if (held) {
    open_.insert(segment.extent().start);
  } else {
    open_.erase(segment.extent().start);
  }
  account(tx, segment, 1);
}

void UsageTable::open(Irreversible& /*tx*/, Extent segment) {
  open_.insert(segment.start);
  free_blocks_ -= std::min(free_blocks_, blocks_fitting(segment.sectors, super_));
}

void UsageTable::pair(Irreversible& /*tx*/, Sector original, Sector copy) {
  open_pairs_[original] = copy;
}

// Each usage change, and each segment that the blocks fill, may dirty a page, and the page of its
// twin.
uint64_t UsageTable::blocks_dirtied_by(const Transaction& tx, uint64_t blocks) const {
  const uint64_t pages =
      (tx.usage_changes().size() + blocks / 8 + 8) * (shape_.has_twins() ? 2 : 1);
  return std::min(2 * pages, shape_.usage_pages * 17 / 16) + 8;
}

void UsageTable::give_back(Irreversible& /*tx*/, Extent segment) {
  open_.erase(segment.start);
  free_blocks_ += blocks_fitting(segment.sectors, super_);
  lower_to(lowest_freed_, segment.start);
}

void UsageTable::checkpoint_completed(Irreversible& /*tx*/, Generation generation) {
  const Waiting freed = std::exchange(waiting_[generation % 2], {});
  completed_ = generation;
  free_blocks_ += freed.blocks;
  lower_to(lowest_freed_, freed.lowest);
}

}  // namespace tracklfs::lfs
