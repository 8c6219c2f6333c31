#include "fuse/sync_trap.hpp"

#include <unistd.h>

#include <filesystem>

#include "support/machine.hpp"

namespace tracklfs::test {
namespace {

// sync(2) would disturb the whole machine, so it is left to test/guest. syncfs(2) on the trap's own
// mount does there what sync does everywhere.
FileDescriptor open_trap_file() {
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::error_code ignored;
    if (std::filesystem::read_symlink(thread.path() / "fd/0", ignored).filename() == "trap") {
      return FileDescriptor::open(thread.path() / "fd/0", O_RDONLY);
    }
  }
  return {};
}

TEST(SyncTrap, EverySyncWaitsForACommitOfWhatCameBefore) {
  REQUIRE(fuse_access() + (geteuid() == 0 ? "" : "it needs root"));
  constexpr size_t kWriters = 3;
  std::array<std::atomic<int>, kWriters> changed{};
  std::array<std::atomic<int>, kWriters> committed{};
  SyncTrap trap([&] {
    for (size_t writer = 0; writer < kWriters; ++writer) {
      const int seen = changed[writer];
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      committed[writer] = seen;
    }
  });
  const FileDescriptor file = open_trap_file();
  ASSERT_TRUE(file);

  std::array<std::jthread, kWriters> writers;
  for (size_t writer = 0; writer < kWriters; ++writer) {
    writers[writer] = std::jthread([&, writer] {
      for (int change = 1; change <= 100; ++change) {
        changed[writer] = change;
        trap.arm();
        ASSERT_EQ(syncfs(file.get()), 0);
        ASSERT_EQ(committed[writer].load(), change);
      }
    });
  }
}

}  // namespace
}  // namespace tracklfs::test
