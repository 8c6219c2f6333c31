#include <fcntl.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "base/aligned_buffer.hpp"
#include "base/clock.hpp"
#include "support/mount_fixture.hpp"

namespace tracklfs::test {
namespace {

using MountedFastBand = MountFixture;

TEST_F(MountedFastBand, MovesHotDataOnceTheMountIsIdle) {
  using namespace std::chrono_literals;
  const std::string contents = seeded_text(1, 8 * kMiB);
  format("128M");
  mount("fastband=on");
  write_whole_file(at("table"), contents);
  remount("fastband=on");
  {
    // Direct reads pass the page cache, as they would with a table larger than memory.
    const FileDescriptor table = FileDescriptor::open(at("table"), O_RDONLY | O_DIRECT);
    AlignedBuffer row(kBlockBytes);
    for (uint64_t count = 0; count < 64; ++count) {
      const auto offset = static_cast<off_t>((8 + count % 8) * 512 * kKiB);
      ASSERT_EQ(pread(table.get(), row.bytes().data(), kBlockBytes, offset), kBlockBytes);
    }
  }

  const auto migrated = [&] {
    const std::string cost = run_checked({"lfsctl", "cost", mount_point, "--json"});
    return nlohmann::json::parse(cost).at("migrated_bytes").get<uint64_t>();
  };
  const TimePoint deadline = system_clock().now() + 60s;
  while (migrated() == 0 && system_clock().now() < deadline) {
    system_clock().sleep_for(250ms);
  }
  EXPECT_GE(migrated(), 32 * kKiB);

  crash();
  mount();
  EXPECT_TRUE(read_whole_file(at("table")) == contents);
  unmount();
  EXPECT_TRUE(fsck_is_clean());
}

}  // namespace
}  // namespace tracklfs::test
