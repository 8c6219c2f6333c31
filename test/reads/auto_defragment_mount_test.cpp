#include <fcntl.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "base/aligned_buffer.hpp"
#include "base/clock.hpp"
#include "base/random.hpp"
#include "support/mount_fixture.hpp"

namespace tracklfs::test {
namespace {

using MountedAutoDefragment = MountFixture;

TEST_F(MountedAutoDefragment, ScansWakeAnIdleMountToRewriteTheirFile) {
  using namespace std::chrono_literals;
  const std::string contents = seeded_text(1, 8 * kMiB);
  format("128M");
  mount("cache=8M");
  write_whole_file(at("table"), contents);
  {
    const FileDescriptor table = FileDescriptor::open(at("table"), O_WRONLY);
    Random random(1);
    for (uint64_t count = 0; count < contents.size() / kBlockBytes; ++count) {
      const uint64_t offset = round_down(random.below(contents.size()), kBlockBytes);
      ASSERT_EQ(pwrite(table.get(), &contents[offset], kBlockBytes, static_cast<off_t>(offset)),
                kBlockBytes);
    }
  }
  remount("cache=8M,noatime");
  const auto moved = [&] {
    const std::string cost = run_checked({"lfsctl", "cost", mount_point, "--json"});
    return nlohmann::json::parse(cost).at("cleaner_written_bytes").get<uint64_t>();
  };
  const uint64_t enough = moved() + contents.size() / 2;
  {
    const FileDescriptor table = FileDescriptor::open(at("table"), O_RDONLY | O_DIRECT);
    AlignedBuffer piece(128 * kKiB);
    for (uint64_t done = 0; done < 8 * contents.size(); done += piece.size()) {
      const auto offset = static_cast<off_t>(done % contents.size());
      ASSERT_EQ(pread(table.get(), piece.bytes().data(), piece.size(), offset), piece.size());
    }
  }

  const TimePoint deadline = system_clock().now() + 60s;
  while (moved() < enough && system_clock().now() < deadline) {
    system_clock().sleep_for(250ms);
  }
  EXPECT_GE(moved(), enough);

  crash();
  mount();
  EXPECT_TRUE(read_whole_file(at("table")) == contents);
  unmount();
  EXPECT_TRUE(fsck_is_clean());
}

}  // namespace
}  // namespace tracklfs::test
