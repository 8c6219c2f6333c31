#pragma once

#include <atomic>

#include "base/progress.hpp"
#include "cleaner/stuck_retrier.hpp"
#include "cleaner/victims.hpp"

namespace tracklfs::cleaner {

struct CleanResult {
  uint64_t cleaned_segments = 0;
  uint64_t moved_bytes = 0;
  uint64_t free_bytes = 0;  // in free segments, afterwards
};

// Turns dead blocks into free segments, one short round at a time.
class Cleaner final : public lfs::SpaceReclaimer {
 public:
  // Says, under the volume's lock, whether a survivor belongs in the fast band.
  using HotTest = std::function<bool(const lfs::Owner&)>;

  Cleaner(lfs::Volume& volume, const Policy& policy, HotTest is_hot = {});

  // These take the upkeep mutex, and are safe from any thread.
  std::unique_lock<std::mutex> lock_in_turn();
  bool reclaim_space(int64_t headroom) override;
  // Cleans the segments that are at most `max_utilisation` full. Throws EROFS if it may not.
  CleanResult clean(double max_utilisation, const Progress& progress = {});
  // Returns holding the upkeep mutex, with room to move `blocks`. Throws EROFS or ENOSPC.
  std::unique_lock<std::mutex> lock_with_room(uint64_t blocks);

  // For the rest, the caller holds the upkeep mutex and has found the volume writable.
  // One round of whatever is due: freeing deleted files, cleaning, or a checkpoint. False if
  // that gained nothing.
  bool work_toward(int64_t headroom, double max_utilisation = 1);
  // As Backlog::free_deferred(), with a round of cleaning where that lacks room.
  bool free_deferred(uint64_t nodes);
  // Moves what `live` lists out of `victims`.
  void empty(std::span<const lfs::SegmentEntry> victims, std::vector<lfs::LiveBlock> live,
             int64_t floor);

 private:
  bool clean_batch(int64_t budget, double max_utilisation);
  bool clean_from_reserve();
  void note_outcome(const lfs::SegmentEntry& victim, std::span<const lfs::LiveBlock> live);

  lfs::Volume& volume_;
  const Policy& policy_;
  const HotTest is_hot_;
  lfs::Relocator& relocator_ = volume_.relocator();
  VictimFinder finder_{volume_};
  StuckRetrier retrier_{volume_};
  std::mutex turnstile_;
  std::atomic<uint64_t> rounds_ = 0;
};

}  // namespace tracklfs::cleaner
