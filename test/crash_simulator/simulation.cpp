// The volume at work, from one crash to the next.
#include "crash_simulator/simulation.hpp"

#include <algorithm>
#include <cstring>

#include "lfs/io/fixed_area.hpp"
#include "lfs/journal_device.hpp"
#include "maintenance/resize.hpp"
#include "raid/array.hpp"

namespace tracklfs::test {
namespace {

constexpr uint64_t kSpareBlocksAfterFilling = 400;

}  // namespace

CrashTally Simulation::run(uint64_t states) {
  Drives drives = format();
  for (bool first = true; tally_.states < states; first = false) {
    drives = live_one_life(std::move(drives), first, states);
  }
  return tally_;
}

Drives Simulation::format() {
  Drives drives;
  for (const DeviceInfo& info : rig_.drives) {
    drives.push_back(std::make_unique<FallibleDrive>(MemoryDevice(info)));
  }
  if (rig_.journal_drive) {
    drives.push_back(std::make_unique<FallibleDrive>(MemoryDevice(*rig_.journal_drive)));
  }
  Machine machine(rig_, std::move(drives), true);
  FormatOptions options = rig_.format;
  options.seed = seed_;
  super_ = format_volume(machine.device(), machine.clock, options).super;
  if (rig_.journal_drive) {
    add_journal_device(machine.device(), machine.device().journal_device(), machine.clock, seed_);
  }
  if (rig_.least_bytes > 0) {
    Volume volume(machine.device(), machine.clock, draw_options());
    resize_volume(volume, Housekeeper(volume, {}).cleaner(), rig_.least_bytes);
    volume.close();
  }
  return machine.crash(random_, false);
}

VolumeOptions Simulation::draw_options() {
  VolumeOptions options{
      .cache_bytes = kMinCacheBytes << random_.below(4),
      .journal = random_.chance(0.8) ? JournalMode::kSkip : JournalMode::kSequential,
      .seed = random_.next()};
  if (rig_.compression && (tally_.states == 0 || random_.chance(0.8))) {
    options.compression = {random_.chance(0.5) ? Compression::Method::kLz4
                                               : Compression::Method::kZstd};
  }
  return options;
}

decltype(WideRoot::bytes) Simulation::forwards_root(Volume& volume) {
  return parts_for_testing(volume).store.transact(
      [](const Transaction& tx) { return tx.state().forwards.bytes; });
}

// Mounts, works, and returns the drives as the crash that ends it leaves them.
Drives Simulation::live_one_life(Drives drives, bool first, uint64_t states) {
  Machine machine(rig_, std::move(drives));
  Volume volume(machine.device(), machine.clock, draw_options());
  oracle_.restart_from(look_at(volume), look_at_snapshots(volume));
  Workload workload(volume, oracle_, random_, tally_, rig_);
  super_ = volume.superblock();
  if (first) {
    workload.fill((rig_.snapshots ? 2 : 1) * kSpareBlocksAfterFilling);
  }

  std::optional<std::pair<Drives, Oracle>> ending;
  CostTotals saved = volume.meter().totals();
  auto saved_forwards = forwards_root(volume);
  const auto maybe_cut = [&](std::string_view phase, double chance) {
    const CostTotals now = volume.meter().totals();
    const bool moved = now.cleaner_written_bytes > saved.cleaner_written_bytes;
    if (ending || !random_.chance(moved ? 2 * chance : chance)) {
      return;
    }
    const bool migrated = now.migrated_bytes > saved.migrated_bytes;
    const bool overlaps = phase.starts_with("commit") && volume.checkpoint_is_under_way();
    cut(machine,
        {phase, workload.doing(), resizing_, moved ? "cleaning" : "", migrated ? "fast band" : "",
         moved && forwards_root(volume) != saved_forwards ? "cleaning shared blocks" : "",
         overlaps ? "commit during a checkpoint" : "",
         overlaps && oracle_.is_taking_a_snapshot() ? "commit during a snapshot" : "",
         volume.journal_failure().empty() ? "" : "after the journal device failed"},
        1);
    // The next life would begin with a repair.
    if (phase != "superblock" && (random_.chance(0.04) || tally_.states >= states)) {
      ending.emplace(machine.crash(random_, random_.chance(0.4)), oracle_);
    }
  };
  machine.observe_writes([&](const IoRequest& write) {
    const Sector start = in_volume(write.start);
    if ((workload.doing() == "create snapshot" || !resizing_.empty()) &&
        is_superblock(write.data)) {
      maybe_cut("superblock", 0.5);
    } else if (std::ranges::count(kCheckpointSectors, start) > 0) {
      maybe_cut("checkpoint", 0.1);
      if (start == kCheckpointSectors.back()) {
        saved = volume.meter().totals();
        saved_forwards = forwards_root(volume);
      }
    } else if (super_.journal_region().extent.contains(start)) {
      maybe_cut("commit", volume.checkpoint_is_under_way() ? 0.25 : 0.1);
    } else if (is_in_a_satellite(start, super_)) {
      maybe_cut("commit in a satellite", 0.25);
    } else {
      maybe_cut("segment write", 0.025);
    }
  });
  if (FallibleDrive* journal = machine.journal_drive()) {
    journal->observe_writes([&](const IoRequest&) {
      maybe_cut("commit", volume.checkpoint_is_under_way() ? 0.25 : 0.1);
    });
    plan_early_cut(*journal);
  }
  if (rig_.failing_drive) {
    plan_failure(machine);
  } else if (rig_.passing_read_errors) {
    plan_read_errors(machine, 0.05);
  }

  while (!ending) {
    const uint64_t failed_before = failed_reads_;
    const std::optional<Error> error = step(volume, machine, workload);
    const bool met_read_error = failed_reads_ > failed_before;
    // A remount takes a superblock that it cannot read for a damaged one.
    const bool excused =
        met_read_error && error && (error->code() == EIO || workload.doing() == "remount");
    if (error && !excused && !volume.health().failed()) {
      fail(error->code(), "{} failed: {}", workload.doing(), error->what());
    }
    if (!rig_.passing_read_errors && !failure_began_ && volume.health().damaged_blocks() > 0) {
      fail(EIO, "{} reported damage on a sound drive", workload.doing());
    }
    if (met_read_error) {
      tally_.note(excused ? "read error reported" : "read error absorbed");
    }
    if (met_read_error && !volume.is_writable()) {
      cut(machine, {"read-only after a read error"}, 1);
      ending.emplace(machine.crash(random_, false), oracle_);
    } else if (volume.health().failed() || failure_began_) {
      confirm_failure(volume);
      cut(machine, {"failure"}, 1);
      ending.emplace(machine.crash(random_, false), oracle_);
    }
    maybe_cut("between operations", 0.015);
    throw_verdict();
  }
  failure_began_ = false;
  oracle_ = std::move(ending->second);
  return std::move(ending->first);
}

std::optional<Error> Simulation::step(Volume& volume, const Machine& machine, Workload& workload) {
  try {
    if (rig_.interlude) {
      rig_.interlude(volume, machine.drives(), random_, [&] { workload.step(); });
    }
    if (rig_.least_bytes > 0 && !degradation_of(volume.device()) && random_.chance(0.03)) {
      resize(volume, workload);
    }
    workload.step();
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  }
}

// Out to the drive's end, and back as far as the files allow.
void Simulation::resize(Volume& volume, Workload& workload) {
  const uint64_t most = rig_.drives.front().size_bytes;
  const bool grows = volume.shape().volume_sectors * kSectorBytes < most / 2;
  uint64_t bytes = grows ? most : rig_.least_bytes;
  if (random_.chance(0.2)) {
    bytes = round_down(random_.between(rig_.least_bytes, most), kBlockBytes);
  }
  const auto work_meanwhile = [&](uint64_t, uint64_t) {
    if (random_.chance(0.5)) {
      workload.step();
    }
    return !random_.chance(0.002);
  };
  for (const uint64_t before = volume.shape().volume_sectors;;) {
    resizing_ = bytes > before * kSectorBytes ? "growing" : "shrinking";
    try {
      resize_volume(volume, workload.cleaner(), bytes, work_meanwhile);
      tally_.note(volume.shape().volume_sectors > before ? "grown" : "shrunk");
      break;
    } catch (const Error& error) {
      static constexpr const char* kLeast = "least size is ";
      const char* least = std::strstr(error.what(), kLeast);
      if (least == nullptr && error.code() != EINTR) {
        throw;
      }
      tally_.note(least != nullptr ? "shrunk to the least size" : "resize interrupted");
      bytes = least != nullptr ? std::stoull(least + std::strlen(kLeast)) : bytes;
    }
  }
  resizing_ = "";
  super_ = volume.superblock();
}

}  // namespace tracklfs::test
