#pragma once

#include <memory>

#include "device/transfer.hpp"

namespace tracklfs::device {

// Carries out transfers on threads of its own, starting them in order. So neither a transfer nor
// its completion time depends on what the submitter does next. Safe from any thread.
class TransferQueue {
 public:
  // Finishes what was started.
  virtual ~TransferQueue() = default;
  virtual void start(Transfer& transfer) = 0;
};

// With io_uring if that is wanted and allowed, or else with blocking system calls.
std::unique_ptr<TransferQueue> make_transfer_queue(bool use_io_uring);

}  // namespace tracklfs::device
