#pragma once

#include <memory>
#include <vector>

#include "base/clock.hpp"
#include "crash_simulator/simulator.hpp"

namespace tracklfs::test {

using Drives = std::vector<std::unique_ptr<FallibleDrive>>;

// Drives, and the device that they make. A journal device comes last in a list of drives.
class Machine {
 public:
  Machine(const CrashRig& rig, Drives drives, bool fresh = false);

  // Null if there is none. Only crash() covers it as well as the others.
  FallibleDrive* journal_drive() const { return journal_drive_.get(); }
  BlockDevice& device() { return assembled_ ? *assembled_ : *drives_.front(); }
  std::vector<FallibleDrive*> drives() const;

  void observe_writes(const FallibleDrive::WriteObserver& observer);
  void choose_fates(const FallibleDrive::FateChooser& chooser);
  Drives crash(Random& random, bool power_stays) const;

  VirtualClock clock;

 private:
  bool uneven_cuts_;
  Drives drives_;
  std::shared_ptr<FallibleDrive> journal_drive_;
  std::shared_ptr<BlockDevice> assembled_;
};

}  // namespace tracklfs::test
