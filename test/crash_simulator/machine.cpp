#include "crash_simulator/machine.hpp"

#include <algorithm>

namespace tracklfs::test {

Machine::Machine(const CrashRig& rig, Drives drives, bool fresh)
    : uneven_cuts_(rig.uneven_cuts), drives_(std::move(drives)) {
  if (rig.journal_drive) {
    journal_drive_ = std::move(drives_.back());
    drives_.pop_back();
  }
  std::vector<BlockDevice*> plain;
  for (const auto& drive : drives_) {
    plain.push_back(drive.get());
  }
  if (rig.assemble) {
    assembled_ = rig.assemble(plain, clock, fresh);
  }
  if (journal_drive_) {
    BlockDevice* const drive = journal_drive_.get();
    device().set_journal_device(
        rig.assemble_journal ? rig.assemble_journal({&drive, 1}, clock, fresh) : journal_drive_);
  }
}

std::vector<FallibleDrive*> Machine::drives() const {
  std::vector<FallibleDrive*> drives(drives_.size());
  std::ranges::transform(drives_, drives.begin(), &std::unique_ptr<FallibleDrive>::get);
  return drives;
}

void Machine::observe_writes(const FallibleDrive::WriteObserver& observer) {
  for (const auto& drive : drives_) {
    drive->observe_writes(observer);
  }
}

void Machine::choose_fates(const FallibleDrive::FateChooser& chooser) {
  for (const auto& drive : drives_) {
    drive->choose_fates(chooser);
  }
}

Drives Machine::crash(Random& random, bool power_stays) const {
  Drives left;
  for (const auto& drive : drives_) {
    const bool keeps_power = uneven_cuts_ && random.chance(0.3) ? !power_stays : power_stays;
    left.push_back(keeps_power ? drive->after_process_death()
                               : drive->after_power_cut(random, random.chance(0.3)));
  }
  if (journal_drive_) {
    const bool keeps_power = random.chance(0.3) ? !power_stays : power_stays;
    left.push_back(keeps_power ? journal_drive_->after_process_death()
                               : journal_drive_->after_power_cut(random, random.chance(0.3)));
  }
  return left;
}

}  // namespace tracklfs::test
