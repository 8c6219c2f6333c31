#include "cleaner/twin_restorer.hpp"

#include <algorithm>

namespace tracklfs::cleaner {

// A search reads most of the metadata, so one that has left something is not repeated at once.
bool TwinRestorer::wants_search() {
  return finder_ || (volume_.clock().now() >= next_search_ && volume_.twins().has_singles());
}

bool TwinRestorer::step() {
  const bool has_bad_copies = volume_.twins().bad_copies() > 0;
  if (!has_bad_copies && !wants_search()) {
    return false;
  }
  const lfs::Space::Status space = volume_.segments().updated_space();
  const int64_t floor = space.watermarks.cleaning_reserve;
  if (const int64_t wanted = floor + space.segment; space.headroom < wanted) {
    return stall_detector_.is_progressing(space) && cleaner_.work_toward(wanted);
  }
  stall_detector_ = {};
  has_bad_copies ? empty_bad_pair(floor) : search_on(floor);
  return true;
}

void TwinRestorer::move(std::vector<lfs::LiveBlock>& blocks, int64_t floor) {
  lfs::Relocator& relocator = volume_.relocator();
  relocator.move(
      blocks, [](const lfs::LiveBlock&) { return lfs::Relocator::Destination::kByAge; }, floor);
  std::erase_if(blocks, [&](const lfs::LiveBlock& block) {
    return !block.is_read() || !relocator.is_in_place(block);
  });
}

void TwinRestorer::empty_bad_pair(int64_t floor) {
  const std::optional<lfs::SegmentEntry> original = volume_.twins().next_bad_pair();
  std::vector<lfs::LiveBlock> blocks;
  if (original) {
    blocks = volume_.relocator().reader().read_segment(*original);
    move(blocks, floor);
  }
  // Where room ran out, this is also what brings some back.
  volume_.checkpoint(lfs::CheckpointReason::kUpkeep);
  if (original && blocks.empty()) {
    volume_.twins().note_restored(original->extent());
  }
}

void TwinRestorer::search_on(int64_t floor) {
  if (!finder_) {
    finder_.emplace(volume_.find_singles());
    has_lost_singles_ = false;
  }
  if (singles_.empty()) {
    singles_ = finder_->next();
    volume_.relocator().reader().read_blocks(singles_);
    has_lost_singles_ |= std::ranges::any_of(singles_, [&](const lfs::LiveBlock& block) {
      return !block.is_read() && volume_.relocator().is_in_place(block);
    });
  }
  move(singles_, floor);
  if (singles_.empty() && finder_->is_finished()) {
    if (!has_lost_singles_) {
      finder_->declare_complete();
    }
    finder_.reset();
    next_search_ = volume_.clock().now() + std::chrono::hours(1);
    volume_.checkpoint(lfs::CheckpointReason::kUpkeep);
  }
}

bool TwinRestorer::run(const Progress& progress) {
  while (carry_on(progress, finder_ ? finder_->inodes_searched() : 0, volume_.totals().inodes)) {
    const std::unique_lock lock = cleaner_.lock_with_room(0);
    if (!step()) {
      return volume_.twins().bad_copies() == 0 && !volume_.twins().has_singles();
    }
  }
  return false;
}

}  // namespace tracklfs::cleaner
