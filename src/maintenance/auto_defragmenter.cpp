#include "maintenance/auto_defragmenter.hpp"

#include <algorithm>

#include "maintenance/stretches.hpp"

namespace tracklfs::maintenance {

AutoDefragmenter::AutoDefragmenter(lfs::Volume& volume, Extent fast_band)
    : volume_(volume), fast_band_(fast_band) {
  volume_.files().set_scatter_observer(this);
}

AutoDefragmenter::~AutoDefragmenter() {
  volume_.files().set_scatter_observer(nullptr);
}

void AutoDefragmenter::note_scattered(const lfs::ScatteredStretch& stretch) {
  if (ledger_.note(stretch)) {
    volume_.backlog().signals().upkeep.ring();
  }
}

bool AutoDefragmenter::step() {
  if (!has_work()) {
    return false;
  }
  is_busy_ = true;
  if (stretch_.empty() && !region_) {
    region_ = ledger_.take_due();
  }
  if (!stretch_.empty()) {
    move_part();
  } else if (region_) {
    find_stretch();
  } else {
    if (std::exchange(has_unsaved_moves_, false)) {
      volume_.checkpoint(lfs::CheckpointReason::kUpkeep);
    }
    is_busy_ = false;
  }
  return true;
}

void AutoDefragmenter::find_stretch() {
  const auto segment = static_cast<uint64_t>(volume_.segments().space().segment);
  const auto [first, end] = region_->range;
  std::optional<BlockIndex> next = first;
  try {
    stretch_ = volume_.relocator().find_in_file(
        region_->file, next, std::min(kSegmentsPerStretch * segment, end - first));
  } catch (const Error&) {
    next.reset();  // the file is gone, or its index is damaged
  }
  if (!is_scattered(stretch_, segment) || !may_move(stretch_)) {
    stretch_.clear();
  }
  if (next && *next < end) {
    region_->range.first = *next;
  } else {
    region_.reset();
  }
}

// Moving a shared block would take a forward, which slows every later read of it, and would
// scatter the snapshot's version of the file instead.
bool AutoDefragmenter::may_move(std::span<const lfs::LiveBlock> blocks) const {
  const auto is_in_band = [&](const lfs::LiveBlock& block) {
    return fast_band_.contains(block.location.start());
  };
  return std::ranges::none_of(blocks, is_in_band) && !volume_.relocator().is_any_shared(blocks);
}

// It uses only the room that idle cleaning has made beyond what writers and the cleaner need.
void AutoDefragmenter::move_part() {
  const size_t count = std::min(stretch_.size(), kBlocksMovedAtOnce);
  const lfs::Space::Status space = volume_.segments().updated_space();
  const lfs::Space::Watermarks& marks = space.watermarks;
  const int64_t needed = static_cast<int64_t>(bytes_in(stretch_) / kBlockBytes) + space.segment;
  const int64_t lacking_headroom = marks.bulk_reserve + needed - space.headroom;
  if (space.reclaimable - needed < (marks.start_cleaning + marks.idle_goal) / 2 ||
      (lacking_headroom > 0 && !has_unsaved_moves_)) {
    stretch_.clear();
    region_.reset();
    return;
  }
  if (lacking_headroom > 0) {
    has_unsaved_moves_ = false;
    volume_.checkpoint(lfs::CheckpointReason::kUpkeep);
    return;
  }
  // A snapshot may have been taken, or the band have grown, since the stretch was found.
  const std::vector<lfs::LiveBlock> part = find_again(volume_, std::span(stretch_).first(count));
  if (!may_move(part)) {
    stretch_.clear();
    return;
  }
  has_unsaved_moves_ |= move_in_order(volume_, part, marks.bulk_reserve) > 0;
  stretch_.erase(stretch_.begin(), stretch_.begin() + static_cast<ptrdiff_t>(count));
}

}  // namespace tracklfs::maintenance
