#pragma once

#include <atomic>
#include <mutex>

#include "lfs/parts.hpp"

namespace lfs {

// Freezes the volume's state and writes it out, while operations and commits go on. Call it outside
// transactions. A failure fails the volume, and throws EIO.
class Checkpointer {
 public:
  explicit Checkpointer(Parts& parts) : parts_(parts) {}

  // Returns once a checkpoint that began after the call is complete.
  void run();
  // The same, for a volume that nothing is changing: the next mount need not read the journal.
  void run_clean();
  // Returns once the one under way, if any, is complete.
  void wait();

  // For a caller with one thread, which can then do other things during a checkpoint: begins one,
  // or takes it one stage further. The three above first complete it.
  void advance();
  bool is_under_way() const { return stage_ != Stage::kFreeze; }

  // Operations call this first. It blocks only while a freeze cannot catch up with them.
  void wait_at_gate() const { gate_closed_.wait(true); }

 private:
  struct Frozen {
    CheckpointRecord record;
    uint64_t last_piece;
    uint64_t last_write;
  };

  enum class Stage { kFreeze, kPieces, kFirstSlot, kSecondSlot, kRelease };

  // With running_ held.
  void write(bool clean);
  void finish();
  void run_stage(bool clean = false);
  void begin(bool clean);
  void write_slot(Sector slot);
  void release();
  Frozen freeze(bool clean);
  void open_gate();

  Parts& parts_;
  std::mutex running_;
  std::atomic<Stage> stage_ = Stage::kFreeze;  // the next one
  std::optional<Frozen> frozen_;
  std::atomic<uint64_t> begun_ = 0;
  std::atomic<bool> gate_closed_ = false;
};

}  // namespace lfs
