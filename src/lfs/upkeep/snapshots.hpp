#pragma once

#include <mutex>

#include "lfs/ops/mutator.hpp"

namespace tracklfs::lfs {

struct SnapshotInfo {
  std::string name;
  Uuid identity{};
  int64_t created_seconds = 0;
  bool automatic = false;
  Generation generation = 0;
  uint64_t data_blocks = 0;
  InodeNumber root;  // its root directory, which Namespace, Inodes and Files can read
};

struct NewSnapshot {
  std::string name;
  bool automatic = false;
  // A received snapshot keeps those of its original.
  std::optional<Uuid> identity;
  std::optional<int64_t> created_seconds;
};

// Throws EINVAL, with the reason, unless `name` can be a snapshot's.
void check_snapshot_name(std::string_view name);

// What `receive` returns to if it fails. Throws ESTALE once it has been abandoned.
const Snapshot& require_receive(const Transaction& tx, Generation receive);

// Takes and deletes snapshots. Each change is durable when its call returns. Safe from any thread.
class Snapshots {
 public:
  Snapshots(Parts& parts, Checkpointer& checkpointer, Mutator& mutator)
      : parts_(parts), checkpointer_(checkpointer), mutator_(mutator) {}

  // The oldest first.
  std::vector<SnapshotInfo> list();
  // Throws ENOENT.
  SnapshotInfo find(std::string_view name);
  // How many blocks deleting it alone would free. It reads the snapshot's held list.
  uint64_t exclusive_blocks(std::string_view name);

  // Of the files at one instant, with every write that has returned. It costs one checkpoint.
  SnapshotInfo create(const NewSnapshot& wanted);
  // For a caller with one thread: the same, but it leaves that checkpoint under way.
  SnapshotInfo begin_create(const NewSnapshot& wanted);
  // It works on a full volume. The space comes back as deferred frees do.
  void remove(std::string_view name);
  // Deletes the later snapshots, and makes its files the live ones. Nothing may be using those.
  void roll_back(std::string_view name);

  // From begin_receive() until one of the other two, programs can look up no live file, and change
  // nothing. Changes with Admission::kReceiving go on beneath, and a crash takes them back.
  // A receive is known by the generation of its base.
  Generation begin_receive();
  SnapshotInfo finish_receive(Generation receive, const NewSnapshot& wanted);
  // Does nothing unless that receive, or by default any, is under way.
  void abandon_receive(std::optional<Generation> receive = {});

 private:
  Snapshot get(std::string_view name);
  std::optional<Snapshot> receive_base();
  void require_no_receive();
  Snapshot begin_taking(const NewSnapshot& wanted, SnapshotRecord::State state);
  Snapshot claim_place(const NewSnapshot& wanted, SnapshotRecord::State state);
  void await_checkpoint();
  void mark_deleted(Snapshot snapshot);
  void return_to(const Snapshot& target, bool keep);

  Parts& parts_;
  Checkpointer& checkpointer_;
  Mutator& mutator_;
  std::mutex changing_;  // taken before the checkpointer's lock
};

}  // namespace tracklfs::lfs
