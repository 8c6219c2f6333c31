#pragma once

#include <atomic>
#include <mutex>

#include "lfs/parts.hpp"

namespace tracklfs::lfs {

enum class CheckpointReason {
  kMount,      // a new journal begins
  kClose,      // nothing is changing the volume, so the next mount need not read the journal
  kMemory,     // dirty metadata has reached its limit
  kJournal,    // the journal is full, or replaying it would take too much
  kSync,       // an fsync has more to record than the journal should take
  kFreeSpace,  // segments that were emptied are wanted
  kUpkeep,     // blocks were moved or segments recut, which no journal record says
  kSnapshot,   // a snapshot is taken, deleted or returned to
  kRequest,    // someone needs a state that does not depend on the journal
};

// Freezes the volume's state and writes it out, while operations and commits go on. Call it outside
// transactions. A failure fails the volume, and throws EIO.
class Checkpointer {
 public:
  explicit Checkpointer(Parts& parts) : parts_(parts) {}

  // Returns once a checkpoint that began after the call is complete.
  void run(CheckpointReason reason);
  // Begins one, whose files become those of `snapshot`. That checkpoint holds the record too.
  void begin_snapshot(Snapshot& snapshot);
  // Runs one if more than `limit` blocks of metadata are dirty.
  void limit_dirty_metadata(uint64_t limit);
  // Returns once the one under way, if any, is complete.
  void wait();

  // For a caller with one thread, which can then do other things during a checkpoint: begins one,
  // or takes it one stage further. The others first complete it.
  void advance();
  bool is_under_way() const { return stage_ != Stage::kFreeze; }

  // Operations call this first. It blocks only while a freeze cannot catch up with them.
  void wait_at_gate() const { gate_closed_.wait(true); }

  // How many have begun for `reason` since the volume was opened.
  uint64_t count(CheckpointReason reason) const { return counts_[static_cast<size_t>(reason)]; }

 private:
  struct Frozen {
    CheckpointRecord record;
    uint64_t last_partial;
    uint64_t last_write;
  };

  enum class Stage { kFreeze, kPartials, kFirstSlot, kSecondSlot, kRelease };

  // With running_ held.
  void finish();
  void run_stage(CheckpointReason reason = CheckpointReason::kRequest);
  void begin(CheckpointReason reason);
  void write_slot(Sector slot);
  void release();
  Frozen freeze(Irreversible& tx, bool clean);
  void open_gate();

  Parts& parts_;
  std::mutex running_;
  std::array<std::atomic<uint64_t>, static_cast<size_t>(CheckpointReason::kRequest) + 1> counts_{};
  std::atomic<Stage> stage_ = Stage::kFreeze;  // the next one
  std::optional<Frozen> frozen_;
  Snapshot* snapshot_to_take_ = nullptr;
  std::atomic<uint64_t> begun_ = 0;
  std::atomic<bool> gate_closed_ = false;
};

}  // namespace tracklfs::lfs
