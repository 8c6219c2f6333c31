#include "maintenance/fast_band.hpp"

#include <algorithm>

namespace tracklfs::maintenance {
namespace {

constexpr size_t kObjectsPerStep = 32;
constexpr uint64_t kMaxSpareBlocks = 64 * kMiB / kBlockBytes;

// The hot list is as long as nine tenths of the band can hold, if memory allows.
size_t tracker_places(uint64_t cache_bytes, Extent band) {
  const uint64_t fitting = band.sectors / 10 * 9 / kSectorsPerBlock / ReadObject::kBlocks;
  return std::clamp<uint64_t>(fitting, 1, cache_bytes / 4 / ReadTracker::kBytesPerPlace);
}

}  // namespace

FastBand::FastBand(lfs::Volume& volume, cleaner::Cleaner& cleaner)
    : volume_(volume),
      cleaner_(cleaner),
      band_(lfs::outer_tenth(volume.shape().segment_area)),
      spare_blocks_(std::min(band_.sectors / 10 / kSectorsPerBlock, kMaxSpareBlocks)),
      tracker_(tracker_places(volume.options().cache_bytes, band_)),
      eviction_hand_(band_.start) {
  volume_.segments().set_fast_band(band_.end());
  volume_.files().set_observer(this);
}

FastBand::~FastBand() {
  volume_.files().set_observer(nullptr);
}

void FastBand::note_read(lfs::FileId file, BlockIndex index, Sector place) {
  if (tracker_.note_read(ReadObject::holding(file, index), band_.contains(place))) {
    volume_.backlog().signals().upkeep.ring();
  }
}

void FastBand::note_scan(lfs::FileId file, lfs::BlockRange range) {
  // However small its reads, a scan meets each object's first block once.
  const BlockIndex first{round_up(range.first.value, ReadObject::kBlocks)};
  tracker_.note_scan(ReadObject::holding(file, first), range.end);
}

void FastBand::note_write(lfs::FileId file, lfs::BlockRange range) {
  tracker_.note_write(ReadObject::holding(file, range.first), range.end);
}

bool FastBand::is_hot(const lfs::Owner& owner) const {
  return tracker_.is_hot(ReadObject::holding({owner.inode, owner.incarnation}, owner.index));
}

bool FastBand::step() {
  if (!tracker_.has_promotions()) {
    const bool unsaved = has_unsaved_moves_.exchange(false);
    if (unsaved) {
      volume_.checkpoint(lfs::CheckpointReason::kUpkeep);
    }
    return unsaved;
  }
  const lfs::CostTotals before = volume_.meter().totals();
  const lfs::Space::Status space = volume_.segments().space();
  const int64_t wanted = space.watermarks.cleaning_reserve + 2 * space.segment;
  bool proceeds = true;
  if (space.headroom < wanted) {
    proceeds = cleaner_.work_toward(wanted) && stall_detector_.is_progressing(space);
  } else if (const uint64_t room = volume_.segments().fast_band_room(spare_blocks_);
             room < spare_blocks_ && tracker_.cooled() >= next_lap_at_) {
    make_room();
  } else if (room >= ReadObject::kBlocks) {
    const size_t count = std::min(kObjectsPerStep, room / ReadObject::kBlocks);
    bring_in(tracker_.take_promotions(count), space.watermarks.reserve);
    stall_detector_ = {};
  } else {
    proceeds = false;
  }
  if (!proceeds) {
    tracker_.take_promotions(SIZE_MAX);
  }
  const uint64_t moved =
      volume_.meter().totals().cleaner_written_bytes - before.cleaner_written_bytes;
  volume_.meter().add(&lfs::CostTotals::migrated_bytes, moved);
  has_unsaved_moves_ = has_unsaved_moves_ || moved > 0;
  return true;
}

void FastBand::bring_in(const std::vector<ReadObject>& objects, int64_t floor) {
  std::vector<lfs::LiveBlock> blocks;
  for (const ReadObject& object : objects) {
    lfs::Owner owner{lfs::TreeKind::kContents, object.inode, object.incarnation, 0, object.first};
    for (; owner.index < object.first + ReadObject::kBlocks; ++owner.index) {
      std::optional<lfs::LiveBlock> block = volume_.relocator().find(owner);
      if (block && !band_.contains(block->location.start()) &&
          (blocks.empty() || blocks.back().location != block->location)) {
        blocks.push_back(std::move(*block));
      }
    }
  }
  volume_.relocator().reader().read_blocks(blocks);
  volume_.relocator().move(
      blocks, [](const lfs::LiveBlock&) { return lfs::Relocator::Destination::kFastBand; }, floor);
}

// Moves the hand on to the next closed segment with something live, within one page of the IFILE.
std::optional<lfs::SegmentEntry> FastBand::next_used_segment() {
  if (!band_.contains(eviction_hand_)) {
    eviction_hand_ = band_.start;
  }
  const uint64_t page = volume_.segments().page_of(eviction_hand_);
  std::optional<lfs::SegmentEntry> found;
  for (const lfs::SegmentStatus& segment : volume_.segments().updated_page(page)) {
    const Sector start = segment.entry.extent().start;
    if (start >= eviction_hand_ && band_.contains(start) && !segment.entry.is_empty() &&
        !segment.entry.is_stuck() && segment.may_be_emptied()) {
      found = segment.entry;
      break;
    }
  }
  const Sector next = found ? found->extent().end() : volume_.segments().page_start(page + 1);
  lap_sectors_ += std::min(next, band_.end()) - eviction_hand_;
  eviction_hand_ = next;
  return found;
}

// Empties the band's next segment, unless that is nearly all hot: its hot blocks stay in the band,
// and the others leave. After a whole lap, the next waits for more objects to cool.
void FastBand::make_room() {
  const bool lapped = lap_sectors_ >= band_.sectors;
  if (lapped) {
    lap_sectors_ = 0;
    next_lap_at_ = tracker_.cooled() + tracker_.places() / 16 + 1;
  }
  if (lapped || evicted_blocks_ > spare_blocks_ / 2) {
    if (std::exchange(evicted_blocks_, 0) > 0) {
      volume_.checkpoint(lfs::CheckpointReason::kUpkeep);
    }
    return;
  }
  const std::optional<lfs::SegmentEntry> segment = next_used_segment();
  if (!segment) {
    return;
  }
  std::vector<lfs::LiveBlock> live = volume_.relocator().reader().read_segment(*segment);
  uint64_t hot_sectors = 0;
  for (const lfs::LiveBlock& block : live) {
    hot_sectors += is_hot(block.owner) ? block.location.extent.sectors : 0;
  }
  const uint64_t capacity = lfs::blocks_fitting(segment->sectors, volume_.superblock());
  if (hot_sectors / kSectorsPerBlock < capacity * 3 / 4) {
    const int64_t floor = volume_.segments().space().watermarks.reserve;
    cleaner_.empty({&*segment, 1}, std::move(live), floor);
    evicted_blocks_ += capacity;
  }
}

}  // namespace tracklfs::maintenance
