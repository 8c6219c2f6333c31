#pragma once

#include <condition_variable>
#include <mutex>

#include "base/aligned_buffer.hpp"
#include "device/block_device.hpp"

namespace tracklfs::device {

// The open file that transfers go to.
struct TransferTarget {
  int descriptor = -1;
  bool is_block_device = false;
  uint64_t memory_alignment = 1;
};

// One request on its way through the kernel, which may take several system calls. One thread at a
// time moves it on; any may await() it.
class Transfer {
 public:
  Transfer(const TransferTarget& target, IoRequest& request);

  int descriptor() const { return target_.descriptor; }
  const IoRequest& request() const { return request_; }
  MutableBytes remaining() const { return memory_.subspan(done_bytes_); }
  uint64_t position() const { return byte_offset(request_.start) + done_bytes_; }

  // Takes the kernel's answer for remaining(): a count, or minus an errno value. True when the
  // request is over, after which an awaiting thread may destroy this at any moment.
  bool advance(int64_t result);
  // Does all that is left, with blocking system calls.
  void run();
  void await();

 private:
  int64_t call_kernel() const;
  bool retry_without_direct_io();
  void finish(int error);

  TransferTarget target_;
  IoRequest& request_;
  AlignedBuffer bounce_;  // stands in for memory that direct I/O would refuse
  MutableBytes memory_;
  size_t done_bytes_ = 0;
  bool left_direct_io_ = false;

  std::mutex mutex_;
  std::condition_variable finished_changed_;
  bool finished_ = false;
};

}  // namespace tracklfs::device
