#include "fuse/receiver.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/aligned_buffer.hpp"
#include "base/clock.hpp"
#include "base/log.hpp"
#include "fuse/wire.hpp"

namespace tracklfs::fuse {
namespace {

constexpr size_t kMaxReceiverThreads = 64;
constexpr size_t kOwnBufferBytes = 40 * kKiB;
// A request may be rewritten into a slightly longer one.
constexpr size_t kMaxShortRequestBytes = kOwnBufferBytes - kBlockBytes;
constexpr size_t kMaxMovedRequestBytes = kMaxRequestBytes / 4;
constexpr Duration kPollTime = std::chrono::microseconds(150);
constexpr unsigned kMaxPollsSkipped = 63;

thread_local Receiver* receiver_of_thread = nullptr;
thread_local bool thread_is_listening = false;

bool has_several_processors() {
  cpu_set_t processors;
  return sched_getaffinity(0, sizeof processors, &processors) != 0 || CPU_COUNT(&processors) > 1;
}

bool set_epoll_entry(int epoll, int operation, int descriptor, uint32_t events) {
  epoll_event entry{.events = events};
  return epoll_ctl(epoll, operation, descriptor, &entry) == 0;
}

// Moves a request of `size` bytes to a buffer that just fits it. False if memory is short.
bool try_to_shrink(AlignedBuffer& buffer, size_t size) {
  try {
    AlignedBuffer smaller(size + kBlockBytes);
    copy_bytes(smaller.bytes(), buffer.bytes().first(size));
    buffer = std::move(smaller);
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

}  // namespace

Receiver::Receiver(int channel, size_t large_buffers, Handler handler)
    : channel_(channel),
      handler_(std::move(handler)),
      may_poll_(has_several_processors()),
      epoll_(epoll_create1(EPOLL_CLOEXEC)),
      stop_event_(eventfd(0, EFD_CLOEXEC)),
      buffer_bytes_(large_buffers * kMaxRequestBytes) {
  if (fcntl(channel_, F_SETFL, O_NONBLOCK) != 0 ||
      !set_epoll_entry(epoll_.get(), EPOLL_CTL_ADD, stop_event_.get(), EPOLLIN) ||
      !set_epoll_entry(epoll_.get(), EPOLL_CTL_ADD, channel_, EPOLLIN | EPOLLONESHOT)) {
    fail_errno("cannot listen to the kernel");
  }
  add_thread();
}

Receiver::~Receiver() {
  stop();
  std::unique_lock lock(threads_mutex_);
  std::vector<std::thread> threads = std::move(threads_);
  lock.unlock();
  for (std::thread& thread : threads) {
    thread.join();
  }
}

void Receiver::stop() {
  stopping_ = true;
  eventfd_write(stop_event_.get(), 1);
}

void Receiver::nearly_done() {
  if (receiver_of_thread != nullptr) {
    receiver_of_thread->start_listening();
  }
}

void Receiver::start_listening() {
  if (!std::exchange(thread_is_listening, true) && listeners_++ == 0) {
    disarm();
  }
}

// Arming and disarming may overtake each other, but a listener disarms before it leaves. So
// the entry is at worst armed needlessly.
void Receiver::stop_listening() {
  if (std::exchange(thread_is_listening, false) && --listeners_ == 0) {
    arm();
  }
}

// An entry that has fired is still there, but silent.
void Receiver::arm() {
  constexpr uint32_t kEvents = EPOLLIN | EPOLLONESHOT;
  while (!set_epoll_entry(epoll_.get(), EPOLL_CTL_ADD, channel_, kEvents) &&
         !set_epoll_entry(epoll_.get(), EPOLL_CTL_MOD, channel_, kEvents)) {
    std::this_thread::yield();  // it was removed in between, or the kernel is short of memory
  }
}

// Clearing the events would not do: FUSE wakes whoever has an entry, whatever that asks for.
void Receiver::disarm() {
  set_epoll_entry(epoll_.get(), EPOLL_CTL_DEL, channel_, 0);
}

void Receiver::add_thread() {
  const std::lock_guard lock(threads_mutex_);
  if (stopping_ || sleepers_ > 0 || threads_.size() == kMaxReceiverThreads) {
    return;
  }
  ++sleepers_;
  try {
    threads_.emplace_back(
        [this, buffer = AlignedBuffer(kOwnBufferBytes)]() mutable { work(buffer.bytes()); });
  } catch (const std::exception&) {
    // Short of threads or memory, those that exist carry on.
    --sleepers_;
    if (threads_.empty()) {
      throw;
    }
  }
}

void Receiver::work(MutableBytes own_buffer) {
  pthread_setname_np(pthread_self(), "lfs-request");
  receiver_of_thread = this;
  while (!stopping_) {
    epoll_event event{};
    epoll_wait(epoll_.get(), &event, 1, -1);
    thread_is_listening = true;  // and the wake-up has disarmed the entry
    ++listeners_;
    if (--sleepers_ == 0) {
      add_thread();
    }
    for (bool may_poll = false; serve_next(own_buffer, may_poll);) {
      may_poll = true;
    }
    ++sleepers_;
    stop_listening();
  }
}

// False if no request is waiting.
bool Receiver::serve_next(MutableBytes own_buffer, bool may_poll) {
  Budget::Share share(buffer_bytes_, kMaxRequestBytes);
  AlignedBuffer buffer;
  try {
    buffer = AlignedBuffer(kMaxRequestBytes);
  } catch (const std::bad_alloc&) {
    system_clock().sleep_for(kPollTime);  // the requests being served will give some back
    return false;
  }
  const size_t size = may_poll ? poll_for_request(buffer.bytes()) : read_request(buffer.bytes());
  if (size == 0) {
    return false;
  }
  MutableBytes request = buffer.bytes().first(size);
  if (size <= kMaxShortRequestBytes) {
    copy_bytes(own_buffer, request);
    request = own_buffer.first(size);
    buffer = {};
    share.shrink_to(0);
  } else if (size <= kMaxMovedRequestBytes && buffer_bytes_.is_mostly_lent() &&
             try_to_shrink(buffer, size)) {
    request = buffer.bytes().first(size);
    share.shrink_to(2 * size);  // serving it takes as much again
  }
  stop_listening();
  if (!handler_(request)) {
    stop();
  }
  return true;
}

// Zero if none is waiting.
size_t Receiver::read_request(MutableBytes buffer) {
  if (stopping_) {
    return 0;
  }
  const ssize_t size = ::read(channel_, buffer.data(), buffer.size());
  if (size > 0) {
    return size;
  }
  if (size == 0 || errno == ENODEV) {
    stop();
  } else if (errno != EAGAIN && errno != EINTR && errno != ENOENT) {
    log(Severity::kError, "cannot read from the kernel: {}", error_text(errno));
    stop();
  }
  return 0;
}

// Polls less and less often while that finds nothing: the client is slow, or needs this processor.
size_t Receiver::poll_for_request(MutableBytes buffer) {
  size_t size = read_request(buffer);
  if (size > 0 || !may_poll_ || polling_.test_and_set(std::memory_order_acquire)) {
    return size;
  }
  if (polls_to_skip_ > 0) {
    --polls_to_skip_;
  } else {
    start_listening();
    const TimePoint deadline = system_clock().now() + kPollTime;
    while (size == 0 && system_clock().now() < deadline) {
      size = read_request(buffer);
    }
    polls_to_skip_ = size > 0 ? 0 : skips_after_next_miss_;
    skips_after_next_miss_ = size > 0 ? 0 : std::min(2 * polls_to_skip_ + 1, kMaxPollsSkipped);
  }
  polling_.clear(std::memory_order_release);
  return size;
}

}  // namespace tracklfs::fuse
