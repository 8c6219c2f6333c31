#include "cli/interrupt.hpp"

#include <atomic>
#include <csignal>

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

void fail_if_interrupted() {
  if (interrupted()) {
    fail(EINTR, "interrupted");
  }
}

}  // namespace tracklfs::cli
