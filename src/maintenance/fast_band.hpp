#pragma once

#include "cleaner/cleaner.hpp"
#include "lfs/log/stall_detector.hpp"
#include "maintenance/read_tracker.hpp"

namespace tracklfs::maintenance {

// Gathers what is read most in the outer tenth of the disk, where seeks among it are short and
// tracks are long. Its moves are the cleaner's, so it needs no map and no recovery of its own.
class FastBand final : public lfs::AccessObserver {
 public:
  FastBand(lfs::Volume& volume, cleaner::Cleaner& cleaner);
  ~FastBand() override;

  void note_read(lfs::FileId file, BlockIndex index, Sector place) override;
  void note_scan(lfs::FileId file, lfs::BlockRange range) override;
  void note_write(lfs::FileId file, lfs::BlockRange range) override;
  bool is_hot(const lfs::Owner& owner) const;
  Extent extent() const { return band_; }

  bool has_work() const { return tracker_.has_promotions() || has_unsaved_moves_; }
  // One short round of moving. The caller holds the upkeep mutex and has found the volume writable.
  bool step();

 private:
  void make_room();
  std::optional<lfs::SegmentEntry> next_used_segment();
  void bring_in(const std::vector<ReadObject>& objects, int64_t floor);

  lfs::Volume& volume_;
  cleaner::Cleaner& cleaner_;
  const Extent band_;
  const uint64_t spare_blocks_;  // with less room than this, the band counts as full
  ReadTracker tracker_;
  lfs::StallDetector stall_detector_;
  Sector eviction_hand_;
  uint64_t lap_sectors_ = 0;     // that the hand has passed in this lap
  uint64_t evicted_blocks_ = 0;  // of room that waits for a checkpoint
  uint64_t next_lap_at_ = 0;     // of ReadTracker::cooled()
  std::atomic<bool> has_unsaved_moves_ = false;
};

}  // namespace tracklfs::maintenance
