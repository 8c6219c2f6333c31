#include "fuse/receiver.hpp"

#include <gtest/gtest.h>
#include <linux/fuse.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <future>

#include "base/units.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {
namespace {

TEST(Receiver, AShortRequestPassesMoreWaitingWritesThanThereAreBuffers) {
  constexpr size_t kBuffers = 10;
  constexpr size_t kWrites = 3 * kBuffers;
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), 0);
  const FileDescriptor kernel(ends[0]);
  const FileDescriptor channel(ends[1]);

  std::promise<void> short_request_served;
  const std::shared_future<void> served = short_request_served.get_future();
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  std::atomic<size_t> passed_writes = 0;
  {
    const Receiver receiver(channel.get(), kBuffers, [&](MutableBytes request) {
      if (request.size() == 1) {
        short_request_served.set_value();
      } else if (served.wait_until(deadline) == std::future_status::ready) {
        EXPECT_EQ(std::ranges::count(request, request.front()), 64 * kKiB);
        ++passed_writes;
      }
      return true;
    });
    for (size_t number = 1; number <= kWrites; ++number) {
      const std::string request(64 * kKiB, static_cast<char>(number));
      ASSERT_EQ(write(kernel.get(), request.data(), request.size()), request.size());
    }
    ASSERT_EQ(write(kernel.get(), "f", 1), 1);
    served.wait();
  }
  EXPECT_EQ(passed_writes, kWrites);
}

// Advances when it is read, so that a poll takes as many looks on a busy machine as on an idle one.
class TickingClock final : public Clock {
 public:
  TimePoint now() const override { return TimePoint(std::chrono::microseconds(++readings)); }
  Timestamp calendar() const override { return {}; }
  void sleep_until(TimePoint /*deadline*/) override {}

  mutable std::atomic<int64_t> readings = 0;
};

TEST(Receiver, ServesOnWhileAThreadIsHeldUpFindingTheSender) {
  using std::chrono::steady_clock;
  if (!fuse::has_several_processors()) {
    GTEST_SKIP() << "with one processor, no sender is distant";
  }
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), 0);
  const FileDescriptor kernel(ends[0]);
  const FileDescriptor channel(ends[1]);

  std::atomic<unsigned> served = 0;
  std::atomic<bool> asked = false;
  std::promise<void> release;
  const std::shared_future<void> released = release.get_future();
  const auto serve = [&](MutableBytes) {
    Receiver::nearly_done();
    ++served;
    return true;
  };
  const auto locate = [&](pid_t) {
    if (!asked.exchange(true)) {
      EXPECT_EQ(released.wait_for(std::chrono::seconds(20)), std::future_status::ready);
    }
    return std::nullopt;
  };
  TickingClock clock;
  const Receiver receiver(channel.get(), 4, serve, locate, clock);
  const auto round_trip = [&] {
    // Letting the poller miss a few times makes the sender seem distant.
    const int64_t distant = clock.readings + 4;
    const auto give_up = steady_clock::now() + std::chrono::milliseconds(10);
    while (clock.readings < distant && steady_clock::now() < give_up) {
      std::this_thread::yield();
    }
    const unsigned before = served;
    const fuse_in_header request{.opcode = FUSE_LOOKUP, .pid = 7};
    ASSERT_EQ(write(kernel.get(), &request, sizeof request), sizeof request);
    while (served == before) {
      std::this_thread::yield();
    }
  };
  const auto deadline = steady_clock::now() + std::chrono::seconds(60);
  while (!asked && steady_clock::now() < deadline) {
    round_trip();
  }
  EXPECT_TRUE(asked);
  round_trip();
  release.set_value();
}

}  // namespace
}  // namespace tracklfs::test
