#include "device/ring.hpp"

#include <sys/uio.h>

#include <algorithm>
#include <thread>

namespace tracklfs::device {

std::unique_ptr<Ring> Ring::create(unsigned depth) {
  auto ring = std::make_unique<Ring>();
  ring->ready_ = io_uring_queue_init(depth, &ring->ring_, 0) == 0;
  if (!ring->ready_) {
    return nullptr;
  }
  // A sandbox may allow making a ring, and forbid using it.
  io_uring_prep_nop(ring->free_entry());
  if (io_uring_submit(&ring->ring_) != 1) {
    return nullptr;
  }
  ring->next();
  return ring;
}

Ring::~Ring() {
  if (ready_) {
    io_uring_queue_exit(&ring_);
  }
}

void Ring::start(Transfer& transfer) {
  io_uring_sqe* entry = free_entry();
  const IoRequest& request = transfer.request();
  void* memory = transfer.remaining().data();
  const auto length = static_cast<unsigned>(std::min(transfer.remaining().size(), size_t{kGiB}));
  switch (request.kind) {
    case IoRequest::Kind::kRead:
      io_uring_prep_read(entry, transfer.descriptor(), memory, length, transfer.position());
      break;
    case IoRequest::Kind::kWrite:
      io_uring_prep_write(entry, transfer.descriptor(), memory, length, transfer.position());
      entry->rw_flags = request.durable ? RWF_DSYNC : 0;
      break;
    case IoRequest::Kind::kFlush:
      io_uring_prep_fsync(entry, transfer.descriptor(), IORING_FSYNC_DATASYNC);
      break;
  }
  io_uring_sqe_set_data(entry, &transfer);
}

// What the kernel cannot take now stays in the ring, for next().
void Ring::send() {
  io_uring_submit(&ring_);
}

void Ring::watch(int event, uint64_t& count) {
  io_uring_sqe* entry = free_entry();
  io_uring_prep_read(entry, event, &count, sizeof(count), 0);
  io_uring_sqe_set_data(entry, nullptr);
}

Ring::Completion Ring::next() {
  io_uring_cqe* entry = nullptr;
  while (io_uring_peek_cqe(&ring_, &entry) != 0) {
    const int result = io_uring_submit_and_wait(&ring_, 1);
    if (result == -EAGAIN || result == -ENOMEM) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    } else {
      invariant(result >= 0 || result == -EINTR || result == -EBUSY, "a ring keeps working");
    }
  }
  const Completion completion{static_cast<Transfer*>(io_uring_cqe_get_data(entry)), entry->res};
  io_uring_cqe_seen(&ring_, entry);
  return completion;
}

void Ring::run(Transfer& transfer) {
  do {
    start(transfer);
  } while (!transfer.advance(next().result));
}

io_uring_sqe* Ring::free_entry() {
  io_uring_sqe* entry = io_uring_get_sqe(&ring_);
  invariant(entry != nullptr, "no more operations are started than the ring is deep");
  return entry;
}

}  // namespace tracklfs::device
