#include "base/clock.hpp"

#include <sys/prctl.h>

#include <ctime>
#include <thread>

namespace tracklfs {
namespace {

using namespace std::chrono_literals;

class SystemClock final : public Clock {
 public:
  TimePoint now() const override { return std::chrono::steady_clock::now(); }

  Timestamp calendar() const override {
    timespec time{};
    clock_gettime(CLOCK_REALTIME, &time);
    return {time.tv_sec, static_cast<uint32_t>(time.tv_nsec)};
  }

  // Timers wake late by tens of microseconds, so the last stretch is spent awake.
  void sleep_until(TimePoint deadline) override {
    static constexpr Duration kAwake = 100us;
    [[maybe_unused]] thread_local const int no_slack = prctl(PR_SET_TIMERSLACK, 1);
    std::this_thread::sleep_until(deadline - kAwake);
    while (now() < deadline) {
    }
  }
};

}  // namespace

Clock& system_clock() {
  static SystemClock clock;
  return clock;
}

Timestamp VirtualClock::calendar() const {
  static constexpr int64_t kStartSeconds = 1'700'000'000;
  const Duration elapsed = now().time_since_epoch();
  return {kStartSeconds + elapsed / 1s, static_cast<uint32_t>((elapsed % 1s).count())};
}

void VirtualClock::sleep_until(TimePoint deadline) {
  TimePoint current = now_;
  while (current < deadline && !now_.compare_exchange_weak(current, deadline)) {
  }
}

}  // namespace tracklfs
