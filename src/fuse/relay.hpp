// Lets a thread pass its work to a deputy that starts on a chosen processor, and become the deputy.
//
// That is quicker than moving there, and the scheduler is readier to leave a program beside each of
// two threads that are half busy than beside one that always is.
#pragma once

#include <sched.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>

namespace tracklfs::fuse {

// Safe from any thread. No thread stays bound to a processor, or runs where it was not allowed to.
class Relay {
 public:
  // Makes the caller the first deputy. Returns when work is passed to it, or after stop().
  void wait();
  // Passes the work on, and then waits likewise. False, at once, if no deputy can take it there.
  bool pass_to(unsigned processor);
  void stop();

 private:
  std::mutex mutex_;
  std::condition_variable called_;
  std::optional<pid_t> deputy_;
  uint64_t calls_ = 0;
  cpu_set_t allowed_{};  // to the deputy that was called last
  bool stopped_ = false;
  std::atomic<bool> awaits_deputy_ = false;
};

}  // namespace tracklfs::fuse
