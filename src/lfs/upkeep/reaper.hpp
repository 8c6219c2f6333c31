#pragma once

#include "lfs/parts.hpp"
#include "lfs/sync/checkpointer.hpp"

namespace tracklfs::lfs {

// Whether blocks that nothing can reach still count as live: those of deleted files or snapshots.
// What could not be read does not count.
bool has_pending_frees(const Transaction& tx);

// Frees, a step at a time, what deleting has left for later. Safe from any thread.
class Reaper {
 public:
  Reaper(Parts& parts, Checkpointer& checkpointer) : parts_(parts), checkpointer_(checkpointer) {}

  bool has_work(const Transaction& tx) const;
  // With snapshots, freeing writes lists, and may empty no segment. Where this is true, cleaning
  // must go on beside it.
  bool lacks_room() const;
  // A step frees about the blocks under one index node. False once nothing is left. It stops after
  // any step that leaves it lacking room.
  bool free_deferred(uint64_t steps);

 private:
  bool may_drop_forwards(const Transaction& tx) const;
  void step(Irreversible& tx);
  void step_for_snapshots(Irreversible& tx);

  Parts& parts_;
  Checkpointer& checkpointer_;
};

}  // namespace tracklfs::lfs
