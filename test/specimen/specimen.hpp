// A small volume with one of everything, to be damaged in copies.
#pragma once

#include <functional>

#include "check/check.hpp"
#include "crash_simulator/model.hpp"
#include "device/memory_device.hpp"
#include "lfs/mkfs.hpp"
#include "lfs/upkeep/live_block.hpp"
#include "lfs/volume.hpp"

namespace tracklfs::test {

inline const VolumeOptions kForWriting{.cache_bytes = 2 * kMiB, .seed = 1};
inline const VolumeOptions kForReading{.read_only = true, .cache_bytes = 2 * kMiB};
inline const CheckOptions kForChecking{.cache_bytes = 2 * kMiB};
inline constexpr const char* kSpecimenDrive = "atlas10k";
// The owner of what use_volume() makes.
inline constexpr uint32_t kLaterOwner = 4242;

class Specimen {
 public:
  // Unmounted. It has one copy of its metadata, as all have but twinned().
  static const Specimen& clean();
  // With an orphan, and records of every kind in its journal. They only add to files.
  static const Specimen& crashed();
  // The same on kSpecimenDrive, with its commits in satellites.
  static const Specimen& crashed_in_satellites();
  // The same as crashed(), with twins.
  static const Specimen& twinned();
  // The same as crashed(), with data that compresses, in clusters and short blocks.
  static const Specimen& compressed();

  InodeNumber inode(const std::string& path) const { return sightings.at(path).stat.inode; }
  // As of the checkpoint.
  const LiveBlock& block(const std::string& path, uint64_t index = 0, unsigned level = 0) const;
  const LiveBlock& block(TreeKind tree, InodeNumber inode = {}, uint64_t index = 0,
                         unsigned level = 0) const;

  MemoryDevice image{kMinVolumeBytes};
  Superblock super{};
  CheckpointRecord checkpoint{};
  Sightings sightings;
  std::vector<LiveBlock> blocks;  // all that the checkpoint leads to
  std::vector<Extent> segments;   // that hold them
  std::vector<RecoveredCommit> commits;

 private:
  explicit Specimen(bool crash, bool in_satellites = false, bool twins = false,
                    bool compress = false);
  void take_stock();
};

// Changes a block of metadata as a bug or bad memory would: its checksum is right afterwards.
void forge_block(BlockDevice& device, const Owner& owner, const std::function<void(Block&)>& edit);

// Mounts read-only and reads all that can be read. Empty if the mount is refused.
Sightings look_at_damaged(BlockDevice& device);

// Mounts, adds files, cleans and unmounts, for as long as damage allows. Whether all of it worked.
bool use_volume(BlockDevice& device);

}  // namespace tracklfs::test
