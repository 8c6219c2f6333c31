// Saying which snapshots, and which paths in them, a damaged block touches.
#pragma once

#include <functional>
#include <map>

#include "check/check.hpp"
#include "check/damage_tally.hpp"
#include "lfs/raw_access.hpp"

namespace tracklfs::check {

// The volume may be in use, and snapshots may come and go.
class SnapshotDamage {
 public:
  SnapshotDamage(lfs::Volume& volume, std::function<void()> progressed)
      : volume_(volume), progressed_(std::move(progressed)) {}

  // Counts it against each snapshot that holds it. False if none does.
  bool add(const lfs::Owner& owner, const lfs::Pointer& pointer);
  // All are losses.
  std::vector<Finding> findings();
  // The same places, for blocks that were given up earlier.
  std::vector<std::string> notes();

 private:
  void name(const lfs::Snapshot& snapshot, const DamageTally& harm, std::vector<Finding>& findings);

  lfs::Volume& volume_;
  lfs::RawAccess raw_{volume_};
  const std::function<void()> progressed_;
  std::map<lfs::Generation, DamageTally> harm_;
};

}  // namespace tracklfs::check
