#include "cli/scheduling.hpp"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace tracklfs::cli {
namespace {

// The first version of sched_setattr(2)'s argument, which older C libraries lack.
struct SchedulingAttributes {
  uint32_t size;
  uint32_t policy;
  uint64_t flags;
  int32_t nice;
  uint32_t priority;
  uint64_t slice_ns;
  uint64_t deadline_ns;
  uint64_t period_ns;
};

}  // namespace

// A thread that wakes may preempt one whose time slice is longer.
void ask_for_prompt_wakeups() {
  static constexpr uint64_t kShortSliceNanoseconds = 300'000;
  SchedulingAttributes attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) == 0 &&
      attributes.policy == SCHED_OTHER) {
    attributes.slice_ns = kShortSliceNanoseconds;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
  }
}

}  // namespace tracklfs::cli
