#pragma once

#include "lfs/ops/mutator.hpp"

namespace tracklfs::lfs {

// The work that operations leave for later, in steps for background threads to take. Each has a
// signal that rings when there may be more. Safe from any thread.
class Backlog {
 public:
  Backlog(Parts& parts, Checkpointer& checkpointer, Syncer& syncer, Mutator& mutator)
      : parts_(parts), checkpointer_(checkpointer), syncer_(syncer), mutator_(mutator) {}

  Parts::Signals& signals() { return parts_.signals; }

  // These do their work if it is due, and say whether it was.
  bool write_back();
  bool compress();  // for any number of threads
  bool commit(std::optional<TimePoint> deadline);

  // From now on write_back() leaves compressing to the threads that call compress(), so that the
  // disk is kept busy meanwhile.
  void rely_on_compressors() { has_compressors_ = true; }

  // Why a checkpoint is due, if one is. Lack of free segments is the cleaner's to judge.
  std::optional<CheckpointReason> checkpoint_due();

  // Whether deleted files' blocks, or many changes to the usage table, are waiting.
  bool has_deferred_work();
  // Frees the blocks under up to `nodes` index nodes of deleted files. False once none is left.
  bool free_deferred(uint64_t nodes) { return mutator_.free_deferred(nodes); }
  // Whether that stops after one node, until cleaning has made room.
  bool frees_lack_room() const { return mutator_.reaper().lacks_room(); }

  // A failed read can keep space from being freed: in a segment that the cleaner could not empty,
  // or under a deleted file's index node. Errors pass, so this gives both another try, looking at
  // `pages` pages of the usage table. It does nothing to a volume that is not writable.
  void retry_stuck_space(uint64_t first_page = 0, uint64_t pages = UINT64_MAX);
  bool has_unreadable_frees();

  // Rises with every operation.
  uint64_t changes();

 private:
  bool is_data_due(const Transaction& tx) const;
  void place_data();
  void clear_stuck_marks(Irreversible& tx, uint64_t page_number);

  Parts& parts_;
  Checkpointer& checkpointer_;
  Syncer& syncer_;
  Mutator& mutator_;
  std::atomic<bool> has_compressors_ = false;
};

}  // namespace tracklfs::lfs
