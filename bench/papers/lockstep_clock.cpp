#include "papers/lockstep_clock.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <string>
#include <utility>

namespace tracklfs::papers {
namespace {

// Only the kernel knows of a wait for a mutex or a condition.
bool is_blocked(pid_t thread) {
  std::string status;
  std::getline(std::ifstream(fmt::format("/proc/self/task/{}/stat", thread)), status);
  return status.find(") S ") != std::string::npos;
}

}  // namespace

TimePoint LockstepClock::still_until(const Thread& other) const {
  const TimePoint wakes = other.wakes;
  return wakes == kAwake && is_blocked(other.id) && other.wakes.load() == kAwake ? kNever : wakes;
}

void LockstepClock::sleep_until(TimePoint deadline) {
  if (errand_ == nullptr) {
    time_.sleep_until(deadline);
    return;
  }
  const bool is_main = gettid() == main_.id;
  Thread& self = is_main ? main_ : side_;
  self.wakes = deadline;
  while (now() < deadline) {
    if (is_main && errand_due_ < deadline && side_.wakes.load() == kNever) {
      start_errand();
    } else if (still_until(is_main ? side_ : main_) >= deadline) {
      time_.sleep_until(deadline);
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
  }
  self.wakes = kAwake;
}

void LockstepClock::start_errand() {
  time_.sleep_until(errand_due_);
  errand_due_ = now() + interval_;
  side_.wakes = now();
  side_thread_ = std::jthread([this] {
    side_.id = gettid();
    side_.wakes = kAwake;
    try {
      (*errand_)();
    } catch (...) {
      failure_ = std::current_exception();
    }
    side_.wakes = kNever;
  });
}

void LockstepClock::run_beside(const std::function<void()>& work, Duration interval,
                               const std::function<void()>& errand) {
  errand_ = &errand;
  interval_ = interval;
  errand_due_ = now() + interval;
  main_.id = gettid();
  main_.wakes = kAwake;
  const auto end_errands = [&] {
    main_.wakes = kNever;
    side_thread_ = {};
    errand_ = nullptr;
  };
  try {
    work();
  } catch (...) {
    end_errands();
    throw;
  }
  end_errands();
  if (failure_) {
    std::rethrow_exception(std::exchange(failure_, nullptr));
  }
}

}  // namespace tracklfs::papers
