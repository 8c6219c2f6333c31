#pragma once

#include "lfs/ops/files.hpp"
#include "lfs/stream/streams.hpp"
#include "lfs/sync/recovery.hpp"
#include "lfs/upkeep/backlog.hpp"
#include "lfs/upkeep/relocator.hpp"
#include "lfs/upkeep/resizer.hpp"
#include "lfs/upkeep/segments.hpp"
#include "lfs/upkeep/single_finder.hpp"
#include "lfs/upkeep/snapshots.hpp"
#include "lfs/upkeep/twins.hpp"

namespace tracklfs::lfs {

// An open volume: its parts, and its life from recovery to unmounting. It has no threads of its
// own. Destroying it writes nothing, just as a crash would not.
class Volume {
 public:
  // Recovers the volume. Whatever is refused is refused before anything is written.
  Volume(device::BlockDevice& device, Clock& clock, const VolumeOptions& options);
  // For mklfs and fsck.lfs: the state of `checkpoint`, with nothing replayed, and not yet writable.
  Volume(device::BlockDevice& device, Clock& clock, const VolumeOptions& options,
         const Superblock& super, const CheckpointRecord& checkpoint);

  // Frees the orphans and writes a last checkpoint. Nothing else may be using the volume.
  void close();
  void set_read_only(bool read_only);
  // These finish what the second constructor began. Starting to write gives up the old journal, so
  // whatever was not replayed from it is lost.
  const Replay& replay();
  void start_writing();
  // For a volume that was opened read-only: keeps what was replayed, in a last checkpoint. It
  // writes nothing to the journal's drive.
  void save_replay();

  // What programs use.
  Namespace& names() { return names_; }
  Inodes& inodes() { return inodes_; }
  Files& files() { return files_; }
  Syncer& syncer() { return syncer_; }
  Snapshots& snapshots() { return snapshots_; }
  Streams& streams() { return streams_; }
  SpaceUsage space();
  bool has_snapshots();
  // Durably. Throws EROFS if it may not.
  void set_label(std::string_view label);
  // Replaces the option that it was opened with, for what is written back from now on.
  void set_compression(Compression compression);
  Compression compression() const { return compression_; }
  // Has dirty data count as the space that it will really take.
  void compress_dirty_data() { mutator_.compress_dirty_data(); }

  // What background work uses.
  Segments& segments() { return segments_; }
  Relocator& relocator() { return relocator_; }
  Backlog& backlog() { return backlog_; }
  Resizer& resizer() { return resizer_; }
  Twins& twins() { return twins_; }
  SingleFinder find_singles() { return SingleFinder(parts_); }
  // Returns once a checkpoint that began after the call is complete.
  void checkpoint(CheckpointReason reason) { checkpointer_.run(reason); }
  // For a caller with one thread, which can then do other things during a checkpoint: begins one,
  // or takes it one stage further. False once it is complete.
  bool advance_checkpoint() {
    checkpointer_.advance();
    return checkpointer_.is_under_way();
  }
  bool checkpoint_is_under_way() const { return checkpointer_.is_under_way(); }
  // Times writes in the journal, and gives what they showed on each mirror. The caller holds the
  // upkeep mutex and has found the volume writable. Commits wait until `progress` says stop, which
  // throws EINTR.
  std::vector<journal::Calibration> calibrate(journal::Scrutiny scrutiny,
                                              const Progress& progress) {
    const auto empty_journal = [this] { checkpoint(CheckpointReason::kRequest); };
    empty_journal();  // so that little is left for the one that commits wait for
    std::vector<journal::Calibration> measured;
    parts_.stream.with_empty_journal(empty_journal, [&](journal::Journal& emptied) {
      measured = emptied.calibrate(scrutiny, progress);
    });
    return measured;
  }
  // An array has a new member, whose skip model upkeep is to measure.
  void note_new_member();
  bool has_waiting_commit() const { return parts_.stream.has_waiting_commit(); }
  // Writers that are short of free segments call on `reclaimer`, and `placement` sorts their data.
  // Both may be null.
  void attach_cleaner(SpaceReclaimer* reclaimer, PlacementPolicy* placement);
  // Held by whoever is cleaning or moving blocks. The volume does not turn read-only meanwhile,
  // unless it fails.
  std::mutex& upkeep_mutex() { return upkeep_mutex_; }
  // The device, shared fairly with commits. Work on a mounted volume reads and writes through it.
  ArmScheduler& arm() { return parts_.arm; }

  device::BlockDevice& device() const { return parts_.device; }
  Clock& clock() const { return parts_.clock; }
  const VolumeOptions& options() const { return parts_.options; }
  const Limits& limits() const { return parts_.limits; }
  const Superblock& superblock() const { return parts_.current_super.get(); }
  Shape shape() const { return superblock().shape(); }
  Health& health() { return parts_.health; }
  CostMeter& meter() { return parts_.meter; }
  const Replay& replayed() const { return replayed_; }
  // Null on a volume that has never been writable.
  const journal::Journal* journal() const { return parts_.stream.journal(); }
  const JournalHome& journal_home() const { return journal_home_; }
  // Why the journal device takes no more commits, so that checkpoints stand in. Empty if it does.
  std::string journal_failure() const { return parts_.stream.journal_failure(); }
  uint64_t checkpoints_for(CheckpointReason reason) const { return checkpointer_.count(reason); }
  Totals totals();
  CacheUsage cache_usage() { return parts_.store.cache_usage(); }
  bool is_writable() const { return mutator_.is_writable(); }
  TimePoint last_change() const { return mutator_.last_change(); }
  TimePoint last_device_read() const { return parts_.reader.last_read(); }

 private:
  friend class RawAccess;
  friend Parts& parts_for_testing(Volume& volume) { return volume.parts_; }

  Volume(device::BlockDevice& device, Clock& clock, const VolumeOptions& options,
         const Superblock& super);

  void require_whole_journal() const;
  void prepare_first_checkpoint();
  void start_compressing();
  void abandon_receive();
  void stop_writing();

  Parts parts_;
  JournalHome journal_home_;
  Twins twins_{parts_};
  Checkpointer checkpointer_{parts_};
  Syncer syncer_{parts_, checkpointer_};
  Mutator mutator_{parts_, checkpointer_, syncer_};
  Inodes inodes_{parts_, mutator_};
  Namespace names_{parts_, mutator_, syncer_, inodes_};
  Files files_{parts_, mutator_, inodes_, names_};
  Snapshots snapshots_{parts_, checkpointer_, mutator_};
  Streams streams_{parts_, mutator_, snapshots_, names_};
  Segments segments_{parts_};
  Relocator relocator_{parts_, checkpointer_};
  Resizer resizer_{parts_, checkpointer_, twins_};
  Backlog backlog_{parts_, checkpointer_, syncer_, mutator_};
  bool has_whole_snapshot_table_ = true;
  Replay replayed_;
  std::mutex remounting_;
  std::mutex upkeep_mutex_;
  bool writing_ = false;
  std::atomic<Compression> compression_{parts_.options.compression};
};

}  // namespace tracklfs::lfs
