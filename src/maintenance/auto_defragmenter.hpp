#pragma once

#include <atomic>

#include "lfs/volume.hpp"
#include "maintenance/scatter_ledger.hpp"

namespace tracklfs::maintenance {

// Rewrites, in idle time, the scattered files whose scans have lost enough for that to pay. Only
// scans give it work, and it tries each piece of work once, so it always comes to rest. Its moves
// are the cleaner's, and count as those do.
class AutoDefragmenter final : public lfs::ScatterObserver {
 public:
  // What lies in `fast_band` stays there. It is empty if that is switched off.
  AutoDefragmenter(lfs::Volume& volume, Extent fast_band);
  ~AutoDefragmenter() override;

  void note_scattered(const lfs::ScatteredStretch& stretch) override;

  bool has_work() const { return is_busy_ || ledger_.has_due(); }
  // One short round. The caller holds the upkeep mutex and has found the volume writable.
  bool step();

 private:
  void find_stretch();
  bool may_move(std::span<const lfs::LiveBlock> blocks) const;
  void move_part();

  lfs::Volume& volume_;
  const Extent fast_band_;
  ScatterLedger ledger_;
  std::optional<lfs::ScatteredStretch> region_;  // what is left of it, behind `stretch_`
  std::vector<lfs::LiveBlock> stretch_;          // what is left to move
  bool has_unsaved_moves_ = false;
  std::atomic<bool> is_busy_ = false;
};

}  // namespace tracklfs::maintenance
