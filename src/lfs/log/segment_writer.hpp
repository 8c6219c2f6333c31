#pragma once

#include <condition_variable>
#include <mutex>

#include "lfs/io/arm_scheduler.hpp"
#include "lfs/io/streak.hpp"
#include "lfs/log/log.hpp"
#include "lfs/store/store.hpp"

namespace tracklfs::lfs {

// Writes the log's closed partial segments, in order, on whichever thread needs them written. Call
// it outside transactions. A failure fails the volume, and throws EIO.
class SegmentWriter {
 public:
  SegmentWriter(ArmScheduler& device, const Superblock& super, Store& store, Log& log,
                BlockReader& reader, CostMeter& meter, Health& health, size_t max_in_flight,
                uint64_t last_written);

  // These return once the partial segments up to `sequence` are written, or durable.
  void write_through(uint64_t sequence);
  void make_durable(uint64_t sequence);
  // Writes until no closed partial segment is left, unless another thread is at it.
  void write_all();
  // Returns once at most `blocks` are waiting.
  void throttle(uint64_t blocks);

 private:
  struct Transfer {
    std::shared_ptr<PartialSegment> partial;
    AlignedBuffer buffer;
    device::IoRequest request;
  };

  // With the lock held: writes up to `limit`, or waits for progress by the thread that is writing.
  void advance(std::unique_lock<std::mutex>& lock, uint64_t limit);
  void pump(uint64_t limit);
  Transfer& assemble(std::shared_ptr<PartialSegment> partial);
  void submit(Transfer& transfer);
  void retire_oldest();
  void finish_all();
  void flush();

  ArmScheduler& device_;
  const Superblock& super_;
  Store& store_;
  Log& log_;
  BlockReader& reader_;
  CostMeter& meter_;
  Health& health_;
  const size_t max_in_flight_;

  // These belong to the thread that is writing.
  std::deque<Transfer> in_flight_;
  Streak streak_;
  std::vector<std::shared_ptr<PartialSegment>>
      failed_;  // kept, so that their blocks can still be read

  std::mutex mutex_;
  std::condition_variable progress_;
  bool writing_ = false;
  uint64_t written_;
  uint64_t durable_;
};

}  // namespace tracklfs::lfs
