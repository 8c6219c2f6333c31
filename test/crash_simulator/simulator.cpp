#include "crash_simulator/simulator.hpp"

#include <malloc.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <set>

#include "base/log.hpp"
#include "check/repair.hpp"
#include "check/scrub.hpp"
#include "crash_simulator/workload.hpp"
#include "lfs/io/fixed_area.hpp"
#include "lfs/journal_device.hpp"
#include "maintenance/resize.hpp"
#include "maintenance/upgrade.hpp"
#include "raid/array.hpp"
#include "support/effort.hpp"

namespace tracklfs::test {
namespace {

using Drives = std::vector<std::unique_ptr<FallibleDrive>>;

constexpr uint64_t kStatesPerSeed = 200;
constexpr uint64_t kSpareBlocksAfterFilling = 400;
constexpr unsigned kMaxCutsInARow = 3;
const CheckOptions kSmallCheck{.cache_bytes = 2 * kMiB};

// Drives, and the device that they make. A journal device comes last in a list of drives.
class Machine {
 public:
  Machine(const CrashRig& rig, Drives drives, bool fresh = false)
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

  // Null if there is none. Only crash() covers it as well as the others.
  FallibleDrive* journal_drive() const { return journal_drive_.get(); }

  BlockDevice& device() { return assembled_ ? *assembled_ : *drives_.front(); }

  std::vector<FallibleDrive*> drives() const {
    std::vector<FallibleDrive*> drives(drives_.size());
    std::ranges::transform(drives_, drives.begin(), &std::unique_ptr<FallibleDrive>::get);
    return drives;
  }

  void observe_writes(const FallibleDrive::WriteObserver& observer) {
    for (const auto& drive : drives_) {
      drive->observe_writes(observer);
    }
  }
  void choose_fates(const FallibleDrive::FateChooser& chooser) {
    for (const auto& drive : drives_) {
      drive->choose_fates(chooser);
    }
  }
  Drives crash(Random& random, bool power_stays) const {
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

  VirtualClock clock;

 private:
  bool uneven_cuts_;
  Drives drives_;
  std::shared_ptr<FallibleDrive> journal_drive_;
  std::shared_ptr<BlockDevice> assembled_;
};

// The core takes an exception from inside a request for a failed device, so verdicts go around it.
class Simulation {
 public:
  Simulation(const CrashRig& rig, uint64_t seed) : rig_(rig), random_(seed), seed_(seed) {}

  CrashTally run(uint64_t states) {
    Drives drives = format();
    for (bool first = true; tally_.states < states; first = false) {
      drives = live_one_life(std::move(drives), first, states);
    }
    return tally_;
  }

 private:
  Drives format() {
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

  VolumeOptions draw_options() {
    return {.cache_bytes = kMinCacheBytes << random_.below(4),
            .journal = random_.chance(0.8) ? JournalMode::kSkip : JournalMode::kSequential,
            .seed = random_.next()};
  }

  static decltype(WideRoot::bytes) forwards_root(Volume& volume) {
    return parts_for_testing(volume).store.transact(
        [](const Transaction& tx) { return tx.state().forwards.bytes; });
  }

  // Mounts, works, and returns the drives as the crash that ends it leaves them.
  Drives live_one_life(Drives drives, bool first, uint64_t states) {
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

  std::optional<Error> step(Volume& volume, const Machine& machine, Workload& workload) {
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
  void resize(Volume& volume, Workload& workload) {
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

  // Whichever size a crash has left, nothing may lie beyond it.
  void cut_drive_to_size(Machine& machine) const {
    if (rig_.least_bytes > 0 && !rig_.assemble) {
      machine.drives().front()->cut_to(load_superblock(machine.device(), false).volume_sectors *
                                       kSectorBytes);
    }
  }

  Sector in_volume(Sector on_drive) const {
    return {std::max(on_drive, rig_.volume_start) - rig_.volume_start};
  }

  static bool is_superblock(Bytes written) {
    return written.size() == kBlockBytes && view_as<Superblock>(written).magic == kSuperblockMagic;
  }

  // Their map is left out, as the skip model is.
  static bool is_in_a_satellite(Sector sector, const Superblock& super) {
    const std::vector<Extent> satellites = super.journal_region().satellites;
    return std::ranges::any_of(satellites, [&](Extent each) { return each.contains(sector); }) &&
           sector >= satellites.front().start + kSectorsPerBlock;
  }

  // A spell of errors ends with a read that works.
  void plan_read_errors(Machine& machine, double chance) {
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

  // The skip model is left out: a volume can do without it.
  std::set<std::string_view> torn_places(const Machine& machine, const Superblock& super) const {
    const Extent journal = super.journal_region().extent;
    std::set<std::string_view> places;
    for (const FallibleDrive* drive : machine.drives()) {
      for (const Sector on_drive : drive->torn_sectors()) {
        const Sector sector = in_volume(on_drive);
        if (journal.contains(sector) && sector >= journal.start + kSectorsPerBlock) {
          places.insert("torn commit");
        } else if (is_in_a_satellite(sector, super)) {
          places.insert({"torn commit", "torn satellite"});
        } else if (std::ranges::count(kCheckpointSectors,
                                      Sector{round_down(sector.value, kSectorsPerBlock)}) > 0) {
          places.insert("torn checkpoint slot");
        } else if (super.shape().segment_area.contains(sector)) {
          places.insert("torn segment");
        }
      }
    }
    if (const FallibleDrive* drive = machine.journal_drive()) {
      for (const Sector sector : drive->torn_sectors()) {
        if (sector >= kFixedAreaEnd + kSectorsPerBlock) {
          places.insert("torn commit");
        }
      }
    }
    return places;
  }

  void plan_failure(Machine& machine) {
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
  void plan_early_cut(FallibleDrive& journal) {
    const double chance = random_.chance(0.4) ? 0.05 : 0;
    journal.choose_fates([this, chance, dead = false](const IoRequest&) mutable {
      dead = dead || random_.chance(chance);
      return dead ? FallibleDrive::Fate::kFailed : FallibleDrive::Fate::kDone;
    });
  }

  // What remains is the last checkpoint, of which the oracle knows nothing. But it must be whole.
  void lose_journal_device(const Machine& machine) {
    Machine after(rig_, machine.crash(random_, false));
    after.device().set_journal_device(nullptr);
    drop_journal_device(after.device(), after.clock, true);
    require_clean(after, "without the journal device");
    Volume(after.device(), after.clock, draw_options()).close();
    tally_.note("journal device lost");
  }

  void confirm_failure(Volume& volume) const {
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

  void cut(const Machine& machine, std::initializer_list<std::string_view> phases, unsigned depth) {
    if (verdict_) {
      return;
    }
    const bool power_stays = random_.chance(0.15);
    ++tally_.states;
    tally_.during["process death"] += power_stays ? 1 : 0;
    for (const std::string_view phase : phases) {
      if (!phase.empty()) {
        tally_.note(phase);
      }
    }
    try {
      Machine after(rig_, machine.crash(random_, power_stays));
      for (const std::string_view place : torn_places(after, super_)) {
        tally_.note(place);
      }
      const bool repairing = *phases.begin() == "repair";
      const bool mid_run = phases.size() > 1 && phases.begin()[1] != "remount";
      if (repairing || (mid_run && random_.chance(0.03))) {
        repair(after, !repairing, depth);
      }
      if (*phases.begin() == "upgrade" || *phases.begin() == "superblock") {
        mend_torn_superblock(after);
      }
      if (*phases.begin() == "restoring twins" ||
          (rig_.spoils_twins && depth == 1 && random_.chance(0.1))) {
        restore_twins(after, depth);
      }
      if (rig_.upgrades && random_.chance(*phases.begin() == "upgrade" ? 0.5 : 0.1)) {
        upgrade(after, depth);
      }
      recover(after, depth);
      if (rig_.journal_drive && depth == 1 && random_.chance(0.05)) {
        lose_journal_device(machine);
      }
    } catch (const Error& error) {
      verdict_ = fmt::format("state {}, cut during {}: {}", tally_.states, *phases.begin(),
                             verdict_.value_or(error.what()));
    }
  }

  void throw_verdict() const {
    if (verdict_) {
      fail(EIO, "{}", *verdict_);
    }
  }

  void cut_again_during(Machine& machine, std::string_view phase, double chance, unsigned depth) {
    machine.observe_writes([=, this, &machine](const IoRequest& write) {
      if (depth < kMaxCutsInARow && random_.chance(chance)) {
        // A mount takes back a change of the superblocks that a cut has left unfinished.
        const bool settling = phase == "recovery" && is_superblock(write.data);
        cut(machine, {settling ? "superblock" : phase}, depth + 1);
      }
    });
    if (FallibleDrive* journal = machine.journal_drive()) {
      journal->observe_writes([=, this, &machine](const IoRequest& write) {
        const bool stamping = std::ranges::count(kMountStampSectors, write.start) > 0;
        if (depth < kMaxCutsInARow && random_.chance(stamping ? 0.04 : chance)) {
          cut(machine, {phase}, depth + 1);
          tally_.note(stamping ? "mount stamp" : "other write to the journal device");
        }
      });
    }
  }

  // The damage loses nothing, so the oracle's word still holds.
  void repair(Machine& machine, bool damage_first, unsigned depth) {
    if (damage_first) {
      const AlignedBuffer zeros = AlignedBuffer::zeroed(kBlockBytes);
      for (const Sector sector :
           {kSuperblockSectors[random_.below(2)], kCheckpointSectors[0], kCheckpointSectors[1]}) {
        machine.device().write_durably(sector, zeros.bytes());
      }
    }
    cut_again_during(machine, "repair", depth == 1 ? 0.12 : 0.02, depth);
    repair_volume(machine.device(), machine.clock, kSmallCheck);
  }

  // The first time, it zeroes one segment of each pair, whichever the crash has left.
  void restore_twins(Machine& machine, unsigned depth) {
    if (depth == 1) {
      Volume volume(machine.device(), machine.clock, {.read_only = true});
      if (volume.twins().has_singles()) {
        return;
      }
      std::vector<Extent> spoiled;
      for (uint64_t page = 0; page < volume.segments().pages(); ++page) {
        for (const SegmentStatus& segment : volume.segments().page(page)) {
          if (const SegmentEntry& entry = segment.entry; entry.is_original()) {
            spoiled.push_back({{random_.chance(0.5) ? entry.start : entry.twin}, entry.sectors});
          }
        }
      }
      for (const Extent extent : spoiled) {
        machine.device().write_durably(extent.start, AlignedBuffer::zeroed(extent.bytes()).bytes());
      }
      tally_.note("spoiled twins");
    }
    cut_again_during(machine, "restoring twins", depth == 1 ? 0.03 : 0.003, depth);
    Volume volume(machine.device(), machine.clock, draw_options());
    Housekeeper housekeeper(volume, {});
    scrub_volume(volume, {}, {});
    housekeeper.rest();
  }

  // An upgrade, a resize and the first snapshot rewrite the superblocks, so a cut may spoil one. It
  // may do no other harm.
  void mend_torn_superblock(Machine& machine) {
    const CheckReport report = check_volume(machine.device(), machine.clock, kSmallCheck);
    if (report.findings.size() == 1 && report.text().starts_with("the superblock at offset")) {
      tally_.note("torn superblock");
      repair_volume(machine.device(), machine.clock, kSmallCheck, RepairScope::kLossless);
    }
  }

  // A full volume may be refused. Otherwise no metadata may be left with one copy.
  void upgrade(Machine& machine, unsigned depth) {
    cut_again_during(machine, "upgrade", depth == 1 ? 0.08 : 0.01, depth);
    try {
      upgrade_volume(machine.device(), machine.clock);
    } catch (const Error& error) {
      if (error.code() != ENOSPC) {
        throw;
      }
      tally_.note("upgrade refused");
      return;
    }
    if (!needed_upgrades(machine.device(), machine.clock).empty()) {
      fail(EIO, "the upgrade has left something out");
    }
    tally_.note("upgraded");
  }

  // What a checkpoint says of twins must be true.
  static void require_twins(Volume& volume) {
    if (!volume.shape().has_twins() || volume.twins().has_singles()) {
      return;
    }
    for (SingleFinder finder = volume.find_singles(); !finder.is_finished();) {
      if (!finder.next().empty()) {
        fail(EIO, "some metadata has no twin, though the checkpoint says that all has");
      }
    }
  }

  void note_sharing(Volume& volume) {
    parts_for_testing(volume).store.transact([&](const Transaction& tx) {
      tally_.during["with snapshots"] += tx.snapshots().kept().empty() ? 0 : 1;
      tally_.during["with forwards"] += tx.state().snapshots.forwarded_through > 0 ? 1 : 0;
      tally_.during["with a list to drain"] += tx.snapshots().draining().empty() ? 0 : 1;
    });
  }

  static void require_clean(Machine& machine, std::string_view when) {
    const CheckReport report = check_volume(machine.device(), machine.clock, kSmallCheck);
    if (!report.clean()) {
      fail(EIO, "{}, the checker finds:\n{}", when, report.text());
    }
  }

  // It may be refused, but must lose nothing that the next mount would have found.
  void mount_despite_read_errors(Machine& machine, VolumeOptions options) {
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

  void recover(Machine& machine, unsigned depth) {
    cut_drive_to_size(machine);
    require_clean(machine, "before recovery");
    // Measuring satellites that have moved takes hundreds of writes.
    const bool may_survey = rig_.least_bytes > 0 && !super_.satellites().empty();
    cut_again_during(machine, "recovery", may_survey ? 0.0005 : 0.015, depth);
    VolumeOptions options = draw_options();
    options.read_only = random_.chance(0.2);
    options.atime = AtimeMode::kNever;
    if (rig_.passing_read_errors && random_.chance(0.5)) {
      mount_despite_read_errors(machine, options);
    }
    Volume volume(machine.device(), machine.clock, options);
    oracle_.explain(random_.chance(0.1) ? look_at(volume) : look_at_checksums(volume));
    if (rig_.snapshots) {
      oracle_.explain(look_at_snapshots(volume, random_.chance(0.9)));
      note_sharing(volume);
    }
    if (rig_.spoils_twins || rig_.upgrades) {
      require_twins(volume);
    }
    if (!options.read_only && volume.inodes().has_orphans()) {
      fail(EIO, "recovery has left orphans");
    }
    // An array may be mounted without the member that has them.
    const std::set<std::string_view> torn = torn_places(machine, volume.superblock());
    if (!options.read_only && rig_.drives.size() == 1 &&
        (torn.contains("torn commit") || torn.contains("torn checkpoint slot"))) {
      fail(EIO, "recovery has left a torn sector in the journal or a checkpoint slot");
    }
    if (random_.chance(0.1)) {
      volume.close();
      require_clean(machine, "after recovery");
    }
  }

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

std::optional<uint64_t> number_in_environment(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::optional(std::stoull(text)) : std::nullopt;
}

}  // namespace

CrashTally& CrashTally::operator+=(const CrashTally& other) {
  states += other.states;
  for (const auto& [phase, cuts] : other.during) {
    during[phase] += cuts;
  }
  return *this;
}

uint64_t CrashTally::count(std::string_view phase) const {
  const auto found = during.find(phase);
  return found == during.end() ? 0 : found->second;
}

std::string CrashTally::text() const {
  std::string text = fmt::format("{} crash states", states);
  for (const auto& [phase, cuts] : during) {
    text += fmt::format("; {}: {}", phase, cuts);
  }
  return text;
}

CrashTally simulate_crashes(const CrashRig& rig, uint64_t seed, uint64_t states) {
  // Else a tenth of the time goes on taking buffers from the kernel and giving them back.
  mallopt(M_MMAP_THRESHOLD, 32 * kMiB);
  mallopt(M_TRIM_THRESHOLD, 256 * kMiB);
  const LogSink sink = set_log_sink([](Severity, std::string_view) {});
  try {
    CrashTally tally = Simulation(rig, seed).run(states);
    set_log_sink(sink);
    return tally;
  } catch (const Error& error) {
    set_log_sink(sink);
    fail(error.code(), "TRACKLFS_CRASH_SEED={} replays this: {}", seed, error.what());
  }
}

uint64_t crash_scale() {
  return number_in_environment("TRACKLFS_CRASH_SCALE").value_or(1);
}

CrashTally simulate_many_crashes(CrashRig rig, uint64_t states,
                                 const std::function<bool(const CrashTally&)>& suffices) {
  rig.snapshots |= number_in_environment("TRACKLFS_CRASH_SNAPSHOTS").value_or(0) != 0;
  const std::optional<uint64_t> first = number_in_environment("TRACKLFS_CRASH_SEED");
  const std::optional<uint64_t> scale = number_in_environment("TRACKLFS_CRASH_SCALE");
  if (first && !scale) {
    return simulate_crashes(rig, *first, kStatesPerSeed);
  }
  const uint64_t most = 5 * trials(states);
  states = trials(states) * scale.value_or(1);
  CrashTally tally;
  uint64_t seed = first.value_or(1);
  while (tally.states < states) {
    tally += simulate_crashes(rig, seed++, std::min(kStatesPerSeed, states - tally.states));
  }
  while (suffices && !suffices(tally) && tally.states < most) {
    tally += simulate_crashes(rig, seed++, kStatesPerSeed / 4);
  }
  return tally;
}

}  // namespace tracklfs::test
