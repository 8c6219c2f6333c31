#pragma once

#include "crash_simulator/driver.hpp"

namespace tracklfs::test {

// Random actions of every kind on one mount. It keeps the volume nearly full.
class Workload {
 public:
  // The oracle's state is the volume's.
  Workload(Volume& volume, Oracle& oracle, Random& random, CrashTally& tally, const CrashRig& rig)
      : driver_(volume, oracle, random, tally, rig.later_tracks), takes_snapshots_(rig.snapshots) {
    driver_.writes_text = rig.compression;
  }

  void step();
  // Writes files until this many blocks are left, and syncs them.
  void fill(uint64_t spare_blocks);
  // The name of the action under way, or of the last one.
  std::string_view doing() const { return driver_.doing; }
  Cleaner& cleaner() { return driver_.housekeeper.cleaner(); }

 private:
  void make_space();

  Driver driver_;
  const bool takes_snapshots_;
};

}  // namespace tracklfs::test
