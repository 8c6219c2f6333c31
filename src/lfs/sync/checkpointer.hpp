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

  // Operations call this first. It blocks only while a freeze cannot catch up with them.
  void wait_at_gate() const { gate_closed_.wait(true); }

 private:
  struct Frozen {
    CheckpointRecord record;
    uint64_t last_piece;
    uint64_t last_write;
  };

  void write(bool clean);
  Frozen freeze(bool clean);
  void open_gate();

  Parts& parts_;
  std::mutex running_;
  std::atomic<uint64_t> begun_ = 0;
  std::atomic<bool> gate_closed_ = false;
};

}  // namespace lfs
