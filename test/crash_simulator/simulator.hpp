// Runs a seeded workload on drives with volatile caches, and at many instants takes what a crash
// would leave. Each such state must pass the checker, mount, and hold what the oracle allows.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lfs/mkfs.hpp"
#include "support/fallible_drive.hpp"

namespace tracklfs::lfs {
class Volume;
}  // namespace tracklfs::lfs

namespace tracklfs::test {

// The hardware. The volume's drives lose power at the same instant, unless `uneven_cuts` is set. A
// journal device may lose it before them, after them, or alone.
struct CrashRig {
  // Makes the device that the volume lies on. `fresh` is true once, before formatting.
  using Assembler = std::function<std::shared_ptr<BlockDevice>(std::span<BlockDevice* const> drives,
                                                               Clock& clock, bool fresh)>;

  // Does something to a mounted volume or its drives. `step` runs an operation meanwhile.
  using Interlude = std::function<void(Volume& volume, std::span<FallibleDrive* const> drives,
                                       Random& random, const std::function<void()>& step)>;

  std::vector<DeviceInfo> drives{{.name = "drive", .size_bytes = kMinVolumeBytes}};
  Assembler assemble;   // empty for the first drive itself
  Sector volume_start;  // on each drive
  Interlude interlude;  // if there is one, it comes before every operation
  std::optional<DeviceInfo> journal_drive;
  Assembler assemble_journal;  // empty for that drive itself
  FormatOptions format;
  TrackMap later_tracks;  // if there are any, the workload aligns segments to them
  bool uneven_cuts =
      false;  // some drives may keep their power, and their caches, while others lose it
  bool failing_drive = false;        // now and then a write or flush fails, or every drive vanishes
  bool passing_read_errors = false;  // now and then a few reads in a row fail
  bool spoils_twins = false;  // now and then a crash is followed by the loss of half of each pair
  bool upgrades = false;      // now and then a crash is followed by an upgrade
  bool snapshots = false;     // the workload takes, deletes, receives and rolls back to them
  bool compression = false;   // most mounts and some files have it, and most data shrinks
  // If not 0, the volume starts at this size, and is resized while it works, up to its drive's.
  uint64_t least_bytes = 0;
};

struct CrashTally {
  uint64_t states = 0;
  // How many of them fell in "commit", "checkpoint", "cleaning", "fast band", "recovery", "repair",
  // "failure", "process death", and in each operation of the workload; and how often other rare
  // things happened, such as "torn commit" and "refused write".
  std::map<std::string, uint64_t, std::less<>> during;

  CrashTally& operator+=(const CrashTally& other);
  void note(std::string_view event) { ++during[std::string(event)]; }
  uint64_t count(std::string_view phase) const;
  std::string text() const;
};

// Checks at least `states` states. Throws at the first that is wrong, and names the seed.
CrashTally simulate_crashes(const CrashRig& rig, uint64_t seed, uint64_t states);

// Runs seed after seed for `states` states. The environment may ask for more or for one seed:
// TRACKLFS_CRASH_SCALE multiplies `states`, and TRACKLFS_CRASH_SEED replays a failure. With both,
// that seed is the first. TRACKLFS_CRASH_SNAPSHOTS=1 gives snapshots to a rig that has none,
// and TRACKLFS_CRASH_COMPRESSION=1 compression.
// While `suffices` says that a rare case has yet to come up, it goes on, to five times `states`.
CrashTally simulate_many_crashes(CrashRig rig, uint64_t states,
                                 const std::function<bool(const CrashTally&)>& suffices = {});
// TRACKLFS_CRASH_SCALE, or 1. Other seeded tests lengthen by it too.
uint64_t crash_scale();

}  // namespace tracklfs::test
