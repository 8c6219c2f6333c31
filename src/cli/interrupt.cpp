#include "cli/interrupt.hpp"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <thread>

#include "base/error.hpp"

namespace tracklfs::cli {
namespace {

std::atomic<bool> signal_noted = false;

}  // namespace

void catch_interrupts() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (number == SIGHUP && action.sa_handler == SIG_IGN) {
      continue;  // under nohup
    }
    action.sa_handler = [](int) { signal_noted = true; };
    action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
    sigaction(number, &action, nullptr);
  }
}

bool interrupted() {
  return signal_noted;
}

bool sleep_interruptibly(TimePoint deadline) {
  static constexpr Duration kStep = std::chrono::milliseconds(100);
  Clock& clock = system_clock();
  while (!interrupted() && clock.now() < deadline) {
    std::this_thread::sleep_for(std::min(deadline - clock.now(), kStep));
  }
  return !interrupted();
}

void fail_if_interrupted() {
  if (interrupted()) {
    fail(EINTR, "interrupted");
  }
}

}  // namespace tracklfs::cli
