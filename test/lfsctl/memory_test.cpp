// The daemon's large buffers, as it counts them. scripts/scale.sh measures its resident memory.
#include <thread>

#include "base/aligned_buffer.hpp"
#include "control/socket/client.hpp"
#include "lfsctl/fixture.hpp"

namespace tracklfs::test {
namespace {

using namespace std::chrono_literals;

class DaemonMemory : public Lfsctl {
 protected:
  uint64_t buffers(const char* key) const {
    return ControlClient(tracklfs_mount_at(mount_point)).call("buffers", Json::object()).at(key);
  }

  void expect_spare_buffers_to_be_returned() const {
    for (int tries = 0; buffers("spare_bytes") > 0; ++tries) {
      ASSERT_LT(tries, 1200);
      system_clock().sleep_for(100ms);
    }
  }

  // Each thread has a file of its own, and moves it to or from the volume in one request.
  void transfer_at_once(unsigned threads, bool writing) const {
    std::vector<std::jthread> workers;
    for (unsigned number = 0; number < threads; ++number) {
      workers.emplace_back([=, this] {
        const auto file =
            FileDescriptor::open(at(std::to_string(number)), O_CREAT | O_RDWR | O_DIRECT);
        AlignedBuffer buffer = AlignedBuffer::zeroed(kMiB);
        std::byte* data = buffer.bytes().data();
        data[0] = writing ? static_cast<std::byte>(number) : std::byte{0xff};
        EXPECT_EQ(writing ? write(file.get(), data, kMiB) : read(file.get(), data, kMiB), kMiB);
        EXPECT_EQ(data[0], static_cast<std::byte>(number));
      });
    }
  }
};

// The drive is slow enough for all the requests to be waiting at once.
TEST_F(DaemonMemory, ManyLargeTransfersShareAFewBuffers) {
  format("128M");
  emulate("x300");
  mount("cache=8M");
  transfer_at_once(64, true);
  transfer_at_once(64, false);
  EXPECT_LT(buffers("peak_bytes"), 30 * kMiB);
  expect_spare_buffers_to_be_returned();
  EXPECT_LT(buffers("used_bytes"), 4 * kMiB);
}

TEST_F(DaemonMemory, AnArrayWithLargeSegmentsHasOneInFlightAtASmallCache) {
  device = fmt::format("{0}0,{0}1,{0}2,{0}3,{0}4", image);
  format("128M", {"--raid5", "--segment-size", "8M", "--geometry", "none"});
  mount("cache=8M");
  ASSERT_TRUE(succeeds(shell("dd if=/dev/zero of=file bs=1M count=40 conv=fsync")));
  EXPECT_LT(buffers("peak_bytes"), 26 * kMiB);
  expect_spare_buffers_to_be_returned();
  EXPECT_LT(buffers("used_bytes"), 4 * kMiB);
}

}  // namespace
}  // namespace tracklfs::test
