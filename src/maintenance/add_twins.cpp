#include "maintenance/add_twins.hpp"

#include "base/quantity.hpp"
#include "cleaner/twin_restorer.hpp"
#include "lfs/io/fixed_area.hpp"

namespace tracklfs::maintenance {
namespace {

// No commit is made, so no skip model is needed.
const lfs::VolumeOptions kForAddingTwins{.journal = journal::JournalMode::kSequential};

// The journal is replayed first, while that still takes the room that was kept for it.
void set_twins_feature(device::BlockDevice& device, Clock& clock) {
  lfs::Volume volume(device, clock, kForAddingTwins);
  const uint64_t lacking = volume.twins().room_lacking();
  volume.close();
  if (lacking > 0) {
    fail(ENOSPC,
         "{}: the volume is too full for a second copy of its metadata; delete {} of files, and "
         "try again",
         device.info().name, format_size(lacking * kBlockBytes));
  }
  lfs::Superblock super = volume.superblock();
  super.read_only_features |= lfs::kFeatureTwins;
  lfs::update_superblocks(device, super);
}

}  // namespace

bool lacks_twins(device::BlockDevice& device, Clock& /*clock*/) {
  const lfs::Superblock super = lfs::load_superblock(device, false);
  if (!super.shape().has_twins()) {
    return device.info().mirrored_bytes == 0;
  }
  return lfs::newest_checkpoint(lfs::read_checkpoints(device, super), device).all_twinned == 0;
}

void add_twins(device::BlockDevice& device, Clock& clock, const Progress& progress) {
  if (!lfs::load_superblock(device, true).shape().has_twins()) {
    set_twins_feature(device, clock);
  }
  lfs::Volume volume(device, clock, kForAddingTwins);
  const std::unique_ptr<cleaner::Policy> policy = cleaner::make_greedy_policy(1);
  cleaner::Cleaner cleaner(volume, *policy);
  bool stopped = false;
  cleaner::TwinRestorer(volume, cleaner).run([&](uint64_t done, uint64_t total) {
    stopped = !carry_on(progress, done, total);
    return !stopped;
  });
  volume.close();
  if (!volume.twins().has_singles()) {
    return;
  }
  if (stopped) {
    fail(EINTR, "{}: interrupted; the same command carries on", device.info().name);
  }
  if (volume.health().damaged_blocks() > 0) {
    fail(EUCLEAN,
         "{}: some metadata is damaged, and cannot be copied; run fsck.lfs -y, and try again",
         device.info().name);
  }
  fail(ENOSPC,
       "{}: cleaning cannot make room for the second copies; delete some files, and try again",
       device.info().name);
}

}  // namespace tracklfs::maintenance
