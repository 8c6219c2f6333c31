#include "fuse/receiver.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/aligned_buffer.hpp"
#include "base/clock.hpp"
#include "base/log.hpp"
#include "base/units.hpp"
#include "fuse/wire.hpp"

namespace tracklfs::fuse {
namespace {

constexpr size_t kMaxReceiverThreads = 64;  // and the deputy
constexpr size_t kOwnBufferBytes = 40 * kKiB;
// A request may be rewritten into a slightly longer one.
constexpr size_t kMaxShortRequestBytes = kOwnBufferBytes - kBlockBytes;
constexpr size_t kMaxMovedRequestBytes = kMaxRequestBytes / 4;
constexpr Duration kWaitForMemory = std::chrono::microseconds(150);

thread_local Receiver* receiver_of_thread = nullptr;
thread_local bool thread_is_listening = false;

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

Receiver::Receiver(int channel, size_t large_buffers, Handler handler, Locator locator,
                   Clock& clock)
    : channel_(channel),
      handler_(std::move(handler)),
      locator_(std::move(locator)),
      polls_(has_several_processors()),
      epoll_(epoll_create1(EPOLL_CLOEXEC)),
      stop_event_(eventfd(0, EFD_CLOEXEC)),
      buffer_bytes_(large_buffers * kMaxRequestBytes),
      poller_(clock) {
  if (fcntl(channel_, F_SETFL, O_NONBLOCK) != 0 ||
      !set_epoll_entry(epoll_.get(), EPOLL_CTL_ADD, stop_event_.get(), EPOLLIN) ||
      !set_epoll_entry(epoll_.get(), EPOLL_CTL_ADD, channel_, EPOLLIN | EPOLLONESHOT)) {
    fail_errno("cannot listen to the kernel");
  }
  const std::lock_guard lock(threads_mutex_);
  ++sleepers_;
  start_thread(false);
  try {
    start_thread(true);
  } catch (const std::exception& error) {
    log(Severity::kInfo, "no thread to follow a busy program with: {}", error.what());
  }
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
  relay_.stop();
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
  if (stopping_ || sleepers_ > 0 || threads_.size() > kMaxReceiverThreads) {
    return;
  }
  ++sleepers_;
  try {
    start_thread(false);
  } catch (const std::exception&) {
    // Short of threads or memory, those that exist carry on.
    --sleepers_;
  }
}

void Receiver::start_thread(bool as_deputy) {
  threads_.emplace_back([this, as_deputy, buffer = AlignedBuffer(kOwnBufferBytes)]() mutable {
    pthread_setname_np(pthread_self(), "lfs-request");
    receiver_of_thread = this;
    if (as_deputy) {
      relay_.wait();
      thread_is_listening = true;  // in the place of the thread that called
      serve_while_busy(buffer.bytes(), true);
    }
    work(buffer.bytes());
  });
}

void Receiver::work(MutableBytes own_buffer) {
  while (!stopping_) {
    epoll_event event{};
    epoll_wait(epoll_.get(), &event, 1, -1);
    thread_is_listening = true;  // and the wake-up has disarmed the entry
    ++listeners_;
    if (--sleepers_ == 0) {
      add_thread();
    }
    serve_while_busy(own_buffer, false);
  }
}

void Receiver::serve_while_busy(MutableBytes own_buffer, bool may_poll) {
  for (pid_t distant_sender = 0; serve_next(own_buffer, may_poll, distant_sender);
       may_poll = polls_) {
    if (distant_sender != 0) {
      follow(distant_sender);
    }
  }
  ++sleepers_;
  stop_listening();
}

// The deputy listens in this thread's place, and this one in the place of whichever calls it later.
void Receiver::follow(pid_t sender) {
  // Finding the sender may wait for a request to be served, so another thread must listen.
  if (sleepers_ == 0) {
    return;
  }
  stop_listening();
  const std::optional<unsigned> processor = locator_(sender);
  if (processor && static_cast<int>(*processor) != sched_getcpu()) {
    start_listening();
    relay_.pass_to(*processor);
  }
}

// False if no request is waiting.
bool Receiver::serve_next(MutableBytes own_buffer, bool may_poll, pid_t& distant_sender) {
  Budget::Share share(buffer_bytes_, kMaxRequestBytes);
  AlignedBuffer buffer;
  try {
    buffer = AlignedBuffer(kMaxRequestBytes);
  } catch (const std::bad_alloc&) {
    system_clock().sleep_for(kWaitForMemory);  // the requests being served will give some back
    return false;
  }
  if (may_poll) {
    start_listening();
  }
  const auto look = [&] { return Bytes(buffer.bytes().first(read_request(buffer.bytes()))); };
  const Poller::Result found = poller_.poll(look, may_poll);
  const size_t size = found.request.size();
  if (size == 0) {
    return false;
  }
  distant_sender = found.distant_sender;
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

}  // namespace tracklfs::fuse
