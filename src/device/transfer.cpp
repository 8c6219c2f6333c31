#include "device/transfer.hpp"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

namespace tracklfs::device {

Transfer::Transfer(const TransferTarget& target, IoRequest& request)
    : target_(target), request_(request), memory_(request.data) {
  if (reinterpret_cast<uintptr_t>(memory_.data()) % target.memory_alignment != 0) {
    bounce_ = AlignedBuffer(memory_.size());
    memory_ = bounce_.bytes();
    if (request.kind == IoRequest::Kind::kWrite) {
      copy_bytes(memory_, request.data);
    }
  }
}

bool Transfer::advance(int64_t result) {
  if (result == -EINTR || result == -EAGAIN || (result == -EINVAL && retry_without_direct_io())) {
    return false;
  }
  // The kernel gives a pulled disk a size of 0, and answers a write beyond the end with ENOSPC.
  if (result == -ENOSPC && target_.is_block_device &&
      lseek(descriptor(), 0, SEEK_END) <= static_cast<off_t>(position())) {
    result = -ENODEV;
  }
  if (result < 0) {
    finish(static_cast<int>(-result));
    return true;
  }
  done_bytes_ += result;
  const bool complete = request_.kind == IoRequest::Kind::kFlush || remaining().empty();
  if (!complete && result > 0) {
    return false;
  }
  finish(complete ? 0 : EIO);  // no progress means that the device has shrunk
  return true;
}

void Transfer::run() {
  for (bool over = false; !over;) {
    const int64_t result = call_kernel();
    over = advance(result < 0 ? -errno : result);
  }
}

void Transfer::await() {
  std::unique_lock lock(mutex_);
  finished_changed_.wait(lock, [this] { return finished_; });
}

int64_t Transfer::call_kernel() const {
  if (request_.kind == IoRequest::Kind::kFlush) {
    return fdatasync(descriptor());
  }
  const iovec memory{remaining().data(), remaining().size()};
  const auto offset = static_cast<off_t>(position());
  if (request_.kind == IoRequest::Kind::kRead) {
    return pread(descriptor(), memory.iov_base, memory.iov_len, offset);
  }
  if (request_.durable && !target_.is_block_device) {
    return pwritev2(descriptor(), &memory, 1, offset, RWF_DSYNC);
  }
  // On a block device without FUA, a blocking RWF_DSYNC write would flush twice.
  const ssize_t written = pwrite(descriptor(), memory.iov_base, memory.iov_len, offset);
  return request_.durable && written > 0 && fdatasync(descriptor()) != 0 ? -1 : written;
}

// An image's host may accept O_DIRECT, and then refuse 512-byte alignment.
bool Transfer::retry_without_direct_io() {
  if (target_.is_block_device || std::exchange(left_direct_io_, true)) {
    return false;
  }
  return fcntl(descriptor(), F_SETFL, fcntl(descriptor(), F_GETFL) & ~O_DIRECT) == 0;
}

void Transfer::finish(int error) {
  request_.completed = system_clock().now();
  request_.error = error;
  if (bounce_.size() > 0 && error == 0 && request_.kind == IoRequest::Kind::kRead) {
    copy_bytes(request_.data, memory_);
  }
  const std::lock_guard lock(mutex_);
  finished_ = true;
  finished_changed_.notify_one();
}

}  // namespace tracklfs::device
