#include "lfs/volume.hpp"

#include "base/log.hpp"
#include "base/quantity.hpp"
#include "lfs/features.hpp"
#include "lfs/io/fixed_area.hpp"
#include "lfs/log/short_device.hpp"
#include "lfs/mkfs.hpp"
#include "lfs/tables/inode_table.hpp"
#include "lfs/tables/snapshot_table.hpp"

namespace tracklfs::lfs {
namespace {

// Unmounting frees this much of what was deleted, a few gigabytes, and leaves the rest for later.
constexpr uint64_t kNodesFreedOnClosing = 4096;

VolumeOptions checked(const VolumeOptions& options) {
  if (options.cache_bytes < kMinCacheBytes) {
    fail(EINVAL, "the cache must be at least {}", format_size(kMinCacheBytes));
  }
  return options;
}

}  // namespace

Volume::Volume(device::BlockDevice& device, Clock& clock, const VolumeOptions& options,
               const Superblock& super, const CheckpointRecord& checkpoint)
    : parts_(device, clock, checked(options), super, checkpoint),
      journal_home_(device, super, checkpoint) {}

Volume::Volume(device::BlockDevice& device, Clock& clock, const VolumeOptions& options,
               const Superblock& super)
    : Volume(device, clock, options, super,
             newest_checkpoint(read_checkpoints(device, super), device)) {}

Volume::Volume(device::BlockDevice& device, Clock& clock, const VolumeOptions& options)
    : Volume(device, clock, options, load_superblock(device, !options.read_only)) {
  replay();
  if (replayed_.problems.empty() && !replayed_.unreadable.empty()) {
    log(Severity::kWarning, "{}: {}; a commit that lay there counts as torn",
        journal_home_.device().info().name, describe_unreadable(replayed_));
  }
  if (options.read_only) {
    if (is_badly_truncated(parts_.shape, device.info())) {
      log(Severity::kWarning, "{}: {}", device.info().name,
          describe_truncation(parts_.shape, device.info()));
    }
    for (const std::string& problem : replayed_.problems) {
      log(Severity::kWarning, "{}: {}", device.info().name, problem);
    }
    return;
  }
  require_whole_journal();
  start_writing();
  abandon_receive();
  inodes_.free_all_orphans();
  resizer_.recover();
}

const Replay& Volume::replay() {
  has_whole_snapshot_table_ = parts_.store.transact(load_snapshots);
  if (parts_.options.recover) {
    parts_.store.resize_cache(parts_.limits.replay_cache_bytes);
    replayed_ = replay_journal(parts_, journal_home_);
    parts_.store.resize_cache(parts_.limits.block_cache_bytes);
  }
  return replayed_;
}

void Volume::abandon_receive() {
  try {
    snapshots_.abandon_receive();
  } catch (const Error& error) {
    log(Severity::kError, "{}: an interrupted receive cannot be undone, so no file can change: {}",
        parts_.device.info().name, error.what());
  }
}

void Volume::require_whole_journal() const {
  if (!parts_.options.recover) {
    fail(EROFS, "{}: with norecovery it cannot be written; unmount it, and mount it without",
         parts_.device.info().name);
  }
  if (!has_whole_snapshot_table_) {
    fail(EUCLEAN,
         "{}: the snapshot table is damaged; mount it with -o ro to copy files off, or run "
         "fsck.lfs -y",
         parts_.device.info().name);
  }
  journal_home_.require_present();
  if (!replayed_.problems.empty()) {
    fail(EUCLEAN, "{}: {}; mount it with -o ro to copy files off, or run fsck.lfs -y",
         parts_.device.info().name, replayed_.problems.front());
  }
}

void Volume::prepare_first_checkpoint() {
  // Before any segment is taken, those that the journal points to must count as used.
  parts_.store.transact([&](Irreversible& tx) { parts_.usage.apply_changes(tx); });
  retire_missing_segments(parts_);
  // The loaded checkpoint must be the newest that the slots show, or the next one would overwrite
  // what they refer to. Only mklfs starts without one.
  if (const Generation loaded =
          parts_.store.transact([&](const Transaction& tx) { return tx.generation() - 1; });
      loaded > 0) {
    const CheckpointCopies copies = read_checkpoints(parts_.device, parts_.super);
    if ((!copies[0] && !copies[1]) ||
        newest_checkpoint(copies, parts_.device).generation != loaded) {
      fail(EIO, "{}: the newest checkpoint can be read only now and then; mount it again",
           parts_.device.info().name);
    }
    equalise_checkpoints(parts_.device, copies);
    settle_superblocks(parts_.device, parts_.super);
  }
}

// The nonce stays, so a journal device's stamps still fit.
void Volume::save_replay() {
  require_whole_journal();
  prepare_first_checkpoint();
  checkpointer_.run(CheckpointReason::kClose);
}

void Volume::start_writing() {
  journal_home_.require_present();
  if (parts_.stream.journal() != nullptr) {
    start_compressing();
    checkpointer_.run(CheckpointReason::kMount);  // the last one claimed that the journal was empty
  } else {
    prepare_first_checkpoint();
    start_compressing();
    const journal::JournalPosition start = parts_.store.transact([&](Irreversible& tx) {
      const std::optional<uint64_t> seed = parts_.options.seed;
      CheckpointRecord& state = tx.state();
      state.journal_nonce = seed ? Random(*seed ^ state.journal_nonce).next() : entropy();
      state.journal_sequence = 1;
      state.journal_checksum = 0;
      return state.journal_position();
    });
    journal_home_.announce_mount(start.nonce);
    checkpointer_.run(CheckpointReason::kMount);
    journal_home_.confirm_mount(start.nonce);
    journal::rewrite_unreadable(journal_home_.device(), journal_home_.region(),
                                replayed_.unreadable);
    parts_.stream.attach(
        std::make_unique<journal::Journal>(journal_home_.device(), parts_.clock,
                                           journal_home_.region(), parts_.options.journal, start),
        journal_home_.is_on_own_drive());
  }
  writing_ = true;
  mutator_.set_writable(true);
}

void Volume::start_compressing() {
  if (compression().is_on()) {
    enable_feature(parts_, kFeatureCompression);
  }
  parts_.store.transact(
      [&](Irreversible& tx) { parts_.placer.set_compression(tx, compression()); });
}

void Volume::set_compression(Compression compression) {
  const std::lock_guard lock(remounting_);
  compression_ = compression;
  if (writing_) {
    start_compressing();
  }
}

void Volume::stop_writing() {
  mutator_.set_writable(false);
  // Background work looks at is_writable() while it holds this, so none is left after it.
  const std::lock_guard quiet(upkeep_mutex_);
  checkpointer_.run(CheckpointReason::kClose);
  writing_ = false;
}

void Volume::set_read_only(bool read_only) {
  const std::lock_guard lock(remounting_);
  if (read_only && writing_) {
    stop_writing();
  } else if (!read_only && !writing_) {
    load_superblock(parts_.device, true);
    require_whole_journal();
    start_writing();
    abandon_receive();
    // A crash may have left orphans, and those closed meanwhile could not be freed.
    InodeNumber from;
    while (const auto orphan = parts_.store.transact(
               [&](const Transaction& tx) { return InodeReader(tx).next_orphan(from); })) {
      inodes_.free_if_unused(*orphan);
      from = *orphan + 1;
    }
    // A resize that has outlasted the read-only spell fills its own gaps.
    if (const std::unique_lock no_resize(resizer_.mutex(), std::try_to_lock); no_resize) {
      const std::lock_guard upkeep(upkeep_mutex_);
      resizer_.recover();
    }
  }
}

void Volume::close() {
  const std::lock_guard lock(remounting_);
  if (!writing_) {
    return;
  }
  parts_.health.require_working(EIO);
  try {
    inodes_.free_all_orphans();
    mutator_.free_deferred(kNodesFreedOnClosing);
    parts_.stream.save_skip_model();
  } catch (const Error& error) {
    log(Severity::kWarning, "{}", error.what());  // none of that may cost the last checkpoint
  }
  stop_writing();
}

void Volume::note_new_member() {
  if (journal::Journal* journal = parts_.stream.journal();
      journal != nullptr && !journal_home_.is_on_own_drive()) {
    journal->note_new_drive();
    parts_.signals.upkeep.ring();
  }
}

SpaceUsage Volume::space() {
  return parts_.store.transact([&](const Transaction& tx) { return parts_.space.usage(tx); });
}

bool Volume::has_snapshots() {
  return parts_.store.transact(
      [](const Transaction& tx) { return !tx.snapshots().kept().empty(); });
}

void Volume::set_label(std::string_view label) {
  check_label(label);
  const std::lock_guard still_writable(upkeep_mutex_);
  if (!is_writable()) {
    fail(EROFS, "{}: the volume is read-only", parts_.device.info().name);
  }
  if (label != superblock().label_text()) {
    parts_.current_super.change([&](Superblock& super) { super.set_label(label); });
  }
}

Totals Volume::totals() {
  return parts_.store.transact([](const Transaction& tx) { return tx.totals(); });
}

void Volume::attach_cleaner(SpaceReclaimer* reclaimer, PlacementPolicy* placement) {
  parts_.store.transact([&](Irreversible& tx) { parts_.placer.set_placement(tx, placement); });
  mutator_.set_reclaimer(reclaimer);
}

}  // namespace tracklfs::lfs
