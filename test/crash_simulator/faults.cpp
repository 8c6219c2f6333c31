// Drives that fail while they have power.
#include <functional>

#include "crash_simulator/simulation.hpp"

namespace tracklfs::test {

// A spell of errors ends with a read that works.
void Simulation::plan_read_errors(Machine& machine, double chance) {
  machine.choose_fates([this, chance, left = uint64_t{0}](const IoRequest& request) mutable {
    if (request.kind != IoRequest::Kind::kRead) {
      return FallibleDrive::Fate::kDone;
    }
    if (left == 0 && random_.chance(chance)) {
      left = random_.between(2, 7);
    }
    const bool fails = left > 0 && --left > 0;
    failed_reads_ += fails ? 1 : 0;
    return fails ? FallibleDrive::Fate::kFailed : FallibleDrive::Fate::kDone;
  });
}

void Simulation::plan_failure(Machine& machine) {
  const bool vanishes = random_.chance(0.3);
  machine.choose_fates([this, vanishes](const IoRequest& request) {
    const double chance = request.kind == IoRequest::Kind::kFlush ? 0.03 : 0.005;
    const bool fails = failure_began_
                           ? vanishes
                           : request.kind != IoRequest::Kind::kRead && random_.chance(chance);
    failure_began_ |= fails;
    return fails ? FallibleDrive::Fate::kFailed : FallibleDrive::Fate::kDone;
  });
}

// The volume must go on without it, and keep every promise.
void Simulation::plan_early_cut(FallibleDrive& journal) {
  const double chance = random_.chance(0.4) ? 0.05 : 0;
  journal.choose_fates([this, chance, dead = false](const IoRequest&) mutable {
    dead = dead || random_.chance(chance);
    return dead ? FallibleDrive::Fate::kFailed : FallibleDrive::Fate::kDone;
  });
}

void Simulation::confirm_failure(Volume& volume) const {
  if (!failure_began_) {
    fail(EIO, "the volume failed on a sound drive: {}", volume.health().failure());
  }
  const auto require_refusal = [](const char* what, const std::function<void()>& operation) {
    try {
      operation();
    } catch (const Error&) {
      return;
    }
    fail(EIO, "{} succeeded after the drive had failed", what);
  };
  require_refusal("fsync", [&] { volume.syncer().sync_file(kRootInode); });
  require_refusal("sync", [&] { volume.syncer().sync_all(); });
  require_refusal("a change", [&] { volume.inodes().change(kRootInode, {}); });
}

// It may be refused, but must lose nothing that the next mount would have found.
void Simulation::mount_despite_read_errors(Machine& machine, VolumeOptions options) {
  const uint64_t failed_before = failed_reads_;
  plan_read_errors(machine, 0.1);
  options.read_only = false;
  try {
    const Volume volume(machine.device(), machine.clock, options);
    if (failed_reads_ > failed_before) {
      tally_.note("mount despite read errors");
    }
  } catch (const Error&) {
    if (failed_reads_ == failed_before) {
      throw;
    }
    tally_.note("mount refused for read errors");
  }
  machine.choose_fates({});
}

}  // namespace tracklfs::test
