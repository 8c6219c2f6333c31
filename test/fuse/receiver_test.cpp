#include "fuse/receiver.hpp"

#include <gtest/gtest.h>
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

}  // namespace
}  // namespace tracklfs::test
