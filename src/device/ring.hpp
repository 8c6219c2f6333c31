#pragma once

#include <liburing.h>

#include <memory>

#include "device/transfer.hpp"

namespace tracklfs::device {

// An io_uring, for one thread at a time. That thread must reap all that it starts: the kernel
// completes requests in the thread that submitted them, and cancels them when it exits.
class Ring {
 public:
  struct Completion {
    Transfer* transfer = nullptr;  // null for watch()
    int result = 0;
  };

  // For `depth` operations at once. Null where io_uring is missing or forbidden.
  static std::unique_ptr<Ring> create(unsigned depth);
  Ring() = default;
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring();

  // Queues what remains of the transfer.
  void start(Transfer& transfer);
  // Hands what has been started to the kernel now, and not only in next().
  void send();
  // Queues a read of an eventfd.
  void watch(int event, uint64_t& count);
  // Submits what is queued, and waits for one completion.
  Completion next();

  // Does one whole transfer.
  void run(Transfer& transfer);

 private:
  io_uring_sqe* free_entry();

  io_uring ring_{};
  bool ready_ = false;
};

}  // namespace tracklfs::device
