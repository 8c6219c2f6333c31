#include "fuse/poller.hpp"

#include <linux/fuse.h>
#include <sched.h>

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

}  // namespace

Poller::Result Poller::poll(const Look& look) {
  if (polling_.test_and_set(std::memory_order_acquire)) {
    return {look()};
  }
  const Result result = poll_alone(look);
  polling_.clear(std::memory_order_release);
  return result;
}

// A program on this processor has sent its request by the time that the first yield returns.
Poller::Result Poller::poll_alone(const Look& look) {
  Bytes request = look();
  unsigned misses = 0;
  if (request.empty() && polls_.is_due()) {
    const TimePoint start = clock_.now();
    const bool yields = start >= yield_again_;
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
  const bool has_header = request.size() >= sizeof(fuse_in_header);
  return {request, has_header ? note_request(request, misses <= 1) : 0};
}

pid_t Poller::note_request(Bytes request, bool near) {
  // Nobody waits for a forget, and a program runs on beside its read-ahead.
  const auto& header = *reinterpret_cast<const fuse_in_header*>(request.data());
  if (header.pid == 0 || header.opcode == FUSE_READ) {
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
