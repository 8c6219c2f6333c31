#pragma once

#include <sys/types.h>

#include <atomic>
#include <exception>
#include <functional>
#include <thread>

#include "base/clock.hpp"

namespace tracklfs::papers {

// Virtual time for one thread, and for an errand that runs beside that thread. Time
// moves only while neither can run: each is asleep on this clock, or blocked by the other.
class LockstepClock final : public Clock {
 public:
  TimePoint now() const override { return time_.now(); }
  Timestamp calendar() const override { return time_.calendar(); }
  void sleep_until(TimePoint deadline) override;

  // Runs `work`, and meanwhile starts `errand` in a thread of its own after each `interval`, or
  // once the one before has ended. Throws what either throws.
  void run_beside(const std::function<void()>& work, Duration interval,
                  const std::function<void()>& errand);

 private:
  static constexpr TimePoint kAwake = TimePoint::min();
  static constexpr TimePoint kNever = TimePoint::max();

  struct Thread {
    std::atomic<pid_t> id = 0;
    std::atomic<TimePoint> wakes = kNever;
  };

  // Until when `other` will not run; now or earlier if it is running.
  TimePoint still_until(const Thread& other) const;
  void start_errand();

  VirtualClock time_;
  Thread main_;
  Thread side_;
  const std::function<void()>* errand_ = nullptr;
  Duration interval_{};
  TimePoint errand_due_ = kNever;
  std::exception_ptr failure_;  // of an errand
  std::jthread side_thread_;
};

}  // namespace tracklfs::papers
