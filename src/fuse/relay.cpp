#include "fuse/relay.hpp"

#include <unistd.h>

#include "base/clock.hpp"

namespace tracklfs::fuse {
namespace {

// If the processor is not to be had by then, the deputy gets the caller's.
constexpr Duration kMaxWaitForDeputy = std::chrono::microseconds(200);

bool bind_thread(pid_t thread, unsigned processor) {
  cpu_set_t only{};
  CPU_SET(processor, &only);
  return sched_setaffinity(thread, sizeof only, &only) == 0;
}

}  // namespace

void Relay::wait() {
  std::unique_lock lock(mutex_);
  deputy_ = gettid();
  const uint64_t calls = calls_;
  called_.wait(lock, [&] { return calls_ != calls || stopped_; });
  if (calls_ != calls) {
    sched_setaffinity(0, sizeof allowed_, &allowed_);
    lock.unlock();
    awaits_deputy_ = false;
  }
}

bool Relay::pass_to(unsigned processor) {
  std::unique_lock lock(mutex_);
  if (stopped_ || !deputy_ || awaits_deputy_) {
    return false;
  }
  const pid_t deputy = *deputy_;
  if (sched_getaffinity(deputy, sizeof allowed_, &allowed_) != 0 ||
      !CPU_ISSET(processor, &allowed_) || !bind_thread(deputy, processor)) {
    return false;
  }
  const cpu_set_t allowed = allowed_;
  deputy_.reset();
  ++calls_;
  awaits_deputy_ = true;
  lock.unlock();
  called_.notify_all();

  const TimePoint deadline = system_clock().now() + kMaxWaitForDeputy;
  while (awaits_deputy_ && system_clock().now() < deadline) {
  }
  if (awaits_deputy_) {
    bind_thread(deputy, sched_getcpu());  // merely unbound, it would stay in the queue where it is
    sched_setaffinity(deputy, sizeof allowed, &allowed);
  }
  wait();
  return true;
}

void Relay::stop() {
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  called_.notify_all();
}

}  // namespace tracklfs::fuse
