#pragma once

#include "lfs/files.hpp"
#include "lfs/sync/recovery.hpp"

namespace lfs {

// An open volume: its parts, and its life from recovery to unmounting. It has no threads of its
// own. Destroying it writes nothing, just as a crash would not.
class Volume {
 public:
  // Recovers the volume. Whatever is refused is refused before anything is written.
  Volume(BlockDevice& device, Clock& clock, const VolumeOptions& options);
  // For mklfs and fsck.lfs: the state of `checkpoint`, with nothing replayed, and not yet writable.
  Volume(BlockDevice& device, Clock& clock, const VolumeOptions& options, const Superblock& super,
         const CheckpointRecord& checkpoint);

  // Frees the orphans and writes a last checkpoint. Nothing else may be using the volume.
  void close();
  void set_read_only(bool read_only);
  // Gives up the old journal, so whatever was not replayed from it is lost.
  void start_writing();

  Namespace& names() { return names_; }
  Inodes& inodes() { return inodes_; }
  Files& files() { return files_; }
  Syncer& syncer() { return syncer_; }
  Checkpointer& checkpointer() { return checkpointer_; }
  Mutator& mutator() { return mutator_; }
  Health& health() { return parts_.health; }
  Parts& parts() { return parts_; }

  const Superblock& superblock() const { return parts_.super; }
  const Replay& replayed() const { return replayed_; }
  SpaceUsage space();

 private:
  Volume(BlockDevice& device, Clock& clock, const VolumeOptions& options, const Superblock& super);

  void require_whole_journal() const;
  void stop_writing();

  Parts parts_;
  Checkpointer checkpointer_{parts_};
  Syncer syncer_{parts_, checkpointer_};
  Mutator mutator_{parts_, checkpointer_, syncer_};
  Inodes inodes_{parts_, mutator_};
  Namespace names_{parts_, mutator_, syncer_, inodes_};
  Files files_{parts_, mutator_, inodes_, names_};
  Replay replayed_;
  std::mutex remounting_;
  bool writing_ = false;
};

}  // namespace lfs
