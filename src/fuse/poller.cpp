#include "fuse/poller.hpp"

#include <linux/fuse.h>
#include <sched.h>

#include "base/units.hpp"

namespace tracklfs::fuse {
namespace {

constexpr Duration kPollTime = std::chrono::microseconds(150);
// A yield to a thread that computes holds requests up for its whole turn. After that, polling spins
// for a while.
constexpr Duration kTimeSlice = std::chrono::milliseconds(1);
constexpr int kRestPerTimeLost = 16;
constexpr Duration kMaxRest = std::chrono::seconds(1);
constexpr uint64_t kDistantRequestsBeforeAMove = 2;
constexpr uint64_t kNearRequestsWorthAMove = 16;
// A move is cheap, and the first few often fail: the program flees to the processor just left.
constexpr unsigned kMovesInARound = 64;
constexpr size_t kMaxBytesWorthAMove = 128 * kKiB;

// All zeros if there is no request.
fuse_in_header copy_of_header(Bytes request) {
  return request.size() >= sizeof(fuse_in_header)
             ? *reinterpret_cast<const fuse_in_header*>(request.data())
             : fuse_in_header{};
}

bool asks_for_commit(Bytes request) {
  const uint32_t opcode = copy_of_header(request).opcode;
  return opcode == FUSE_FSYNC || opcode == FUSE_FSYNCDIR;
}

}  // namespace

Poller::Result Poller::poll(const Look& look, bool may_wait) {
  Result result;
  if (may_wait && !polling_.test_and_set(std::memory_order_acquire)) {
    result = poll_alone(look);
    polling_.clear(std::memory_order_release);
  } else {
    result.request = look();
  }
  if (asks_for_commit(result.request)) {
    expects_commits_until_ = clock_.now() + kMaxRest;
    result.distant_sender = 0;
  }
  return result;
}

// A program on this processor has sent its request by the time that the first yield returns.
Poller::Result Poller::poll_alone(const Look& look) {
  Bytes request = look();
  unsigned misses = 0;
  if (request.empty() && polls_.is_due()) {
    const TimePoint start = clock_.now();
    const bool yields = start >= std::max(yield_again_, expects_commits_until_.load());
    Duration spent{};
    for (; request.empty() && spent < kPollTime; ++misses) {
      if (yields) {
        sched_yield();
      }
      request = look();
      spent = clock_.now() - start;
    }
    spent < kPollTime ? polls_.note_success() : polls_.note_failure();
    if (spent > kTimeSlice) {
      yield_again_ = start + std::min(spent * kRestPerTimeLost, kMaxRest);
    }
    if (!yields) {
      return {request};
    }
  }
  return {request, note_request(request, misses <= 1)};
}

pid_t Poller::note_request(Bytes request, bool near) {
  // Nobody waits for a forget, a program runs on beside its read-ahead, and a large write takes far
  // longer than a wake-up.
  const fuse_in_header header = copy_of_header(request);
  if (header.pid == 0 || header.opcode == FUSE_READ || request.size() > kMaxBytesWorthAMove) {
    return 0;
  }
  const bool continues = run_.thread == header.pid && run_.near == near;
  run_ = {header.pid, near, continues ? run_.length + 1 : 1};
  if (near && run_.length % kNearRequestsWorthAMove == 0) {
    rounds_.note_success();
    moves_ = 0;
  }
  if (near || run_.length < kDistantRequestsBeforeAMove || !rounds_.is_due()) {
    return 0;
  }
  if (++moves_ % kMovesInARound == 0) {
    rounds_.note_failure();
  }
  run_ = {};
  return static_cast<pid_t>(header.pid);
}

}  // namespace tracklfs::fuse
