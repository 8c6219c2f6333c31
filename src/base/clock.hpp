// Time, real or virtual. Safe from any thread.
#pragma once

#include <atomic>
#include <chrono>
#include <compare>
#include <cstdint>

namespace tracklfs {

using Duration = std::chrono::nanoseconds;
using TimePoint = std::chrono::time_point<std::chrono::steady_clock, Duration>;

constexpr double to_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}
constexpr double to_milliseconds(Duration duration) {
  return std::chrono::duration<double, std::milli>(duration).count();
}
constexpr Duration from_seconds(double seconds) {
  return std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
}
constexpr Duration from_milliseconds(double milliseconds) {
  return from_seconds(milliseconds / 1000);
}

// A calendar time, counted from 1970.
struct Timestamp {
  int64_t seconds = 0;
  uint32_t nanoseconds = 0;

  constexpr auto operator<=>(const Timestamp&) const = default;
};

class Clock {
 public:
  virtual ~Clock() = default;

  virtual TimePoint now() const = 0;
  virtual Timestamp calendar() const = 0;
  // Returns at `deadline`, to within a few microseconds on an idle machine.
  virtual void sleep_until(TimePoint deadline) = 0;

  void sleep_for(Duration duration) { sleep_until(now() + duration); }
};

Clock& system_clock();

// Moves only when someone sleeps on it.
class VirtualClock final : public Clock {
 public:
  TimePoint now() const override { return now_; }
  Timestamp calendar() const override;
  void sleep_until(TimePoint deadline) override;

 private:
  std::atomic<TimePoint> now_{};
};

}  // namespace tracklfs
