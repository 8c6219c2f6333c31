// One seed's run of the crash simulator.
#pragma once

#include <initializer_list>
#include <optional>
#include <set>
#include <string_view>

#include "check/repair.hpp"
#include "crash_simulator/machine.hpp"
#include "crash_simulator/workload.hpp"

namespace tracklfs::test {

inline const CheckOptions kSmallCheck{.cache_bytes = 2 * kMiB};

// The core takes an exception from inside a request for a failed device, so verdicts go around it.
class Simulation {
 public:
  Simulation(const CrashRig& rig, uint64_t seed) : rig_(rig), random_(seed), seed_(seed) {}

  CrashTally run(uint64_t states);

 private:
  // In simulation.cpp.
  Drives format();
  VolumeOptions draw_options();
  static decltype(WideRoot::bytes) forwards_root(Volume& volume);
  Drives live_one_life(Drives drives, bool first, uint64_t states);
  std::optional<Error> step(Volume& volume, const Machine& machine, Workload& workload);
  void resize(Volume& volume, Workload& workload);

  // In faults.cpp.
  void plan_read_errors(Machine& machine, double chance);
  void plan_failure(Machine& machine);
  void plan_early_cut(FallibleDrive& journal);
  void confirm_failure(Volume& volume) const;
  void mount_despite_read_errors(Machine& machine, VolumeOptions options);

  // In places.cpp.
  Sector in_volume(Sector on_drive) const;
  static bool is_superblock(Bytes written);
  static bool is_in_a_satellite(Sector sector, const Superblock& super);
  std::set<std::string_view> torn_places(const Machine& machine, const Superblock& super) const;

  // In cuts.cpp.
  void cut(const Machine& machine, std::initializer_list<std::string_view> phases, unsigned depth);
  void throw_verdict() const;
  void cut_again_during(Machine& machine, std::string_view phase, double chance, unsigned depth);
  void cut_drive_to_size(Machine& machine) const;
  void recover(Machine& machine, unsigned depth);
  void lose_journal_device(const Machine& machine);
  static void require_clean(Machine& machine, std::string_view when);
  static void require_twins(Volume& volume);
  void note_sharing(Volume& volume);

  // In repairs.cpp.
  void repair(Machine& machine, bool damage_first, unsigned depth);
  void restore_twins(Machine& machine, unsigned depth);
  void mend_torn_superblock(Machine& machine);
  void upgrade(Machine& machine, unsigned depth);

  const CrashRig& rig_;
  Random random_;
  const uint64_t seed_;
  Superblock super_{};
  Oracle oracle_;
  CrashTally tally_;
  std::string_view resizing_;  // which way
  bool failure_began_ = false;
  uint64_t failed_reads_ = 0;
  std::optional<std::string> verdict_;
};

}  // namespace tracklfs::test
