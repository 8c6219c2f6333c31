// The daemon's connection to the kernel, as the fusectl file system shows it.
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>

#include <array>
#include <csignal>
#include <thread>

#include "posix/posix_fixture.hpp"

namespace tracklfs::test {
namespace {

class FuseConnection : public PosixTest {
 protected:
  void SetUp() override {
    REQUIRE(root_rights());
    PosixTest::SetUp();
    if (!IsSkipped() && !HasFailure()) {
      ASSERT_EQ(::mount("none", connections.c_str(), "fusectl", 0, nullptr), 0);
    }
  }

  void TearDown() override {
    umount2(connections.c_str(), MNT_DETACH);
    PosixTest::TearDown();
  }

  std::string control_file(const std::string& name) const {
    const dev_t number = status_of(".").st_dev;
    return fmt::format("{}/{}/{}", connections, major(number) << 20 | minor(number), name);
  }

  std::string connections = scratch.make_folder("connections");
};

// With all its buffers taken the daemon reads no request, and an fsync would wait for the writes.
TEST_F(FuseConnection, OneProgramsDirectWritesCannotTakeEveryBuffer) {
  for (const auto& [cache, buffers] : {std::pair{"8M", 10}, {"128M", 18}}) {
    remount(fmt::format("cache={}", cache));
    EXPECT_LT(std::stoi(read_whole_file(control_file("max_background"))), buffers) << cache;
  }
}

// Setting the time makes the daemon wait in the kernel until it has itself served the write-back.
TEST_F(FuseConnection, SigtermEndsADaemonThatIsDroppingPages) {
  static constexpr size_t kBytes = 64 * kKiB;
  const std::string abort_file = control_file("abort");
  const auto store_and_set_time = [](const FileDescriptor& file, void* mapping) {
    const auto zeros = FileDescriptor::open("/dev/zero", O_RDONLY);
    const std::array<timespec, 2> times{{{1000, 0}, {1000, 0}}};
    std::this_thread::sleep_for(std::chrono::milliseconds(2700));  // most of the daemon's grace
    // Once the daemon has gone, read() fails where a store would raise SIGBUS.
    while (read(zeros.get(), mapping, kBytes) > 0 && futimens(file.get(), times.data()) == 0) {
    }
    munmap(mapping, kBytes);
  };
  std::vector<std::jthread> threads;
  for (int number = 0; number < 6; ++number) {
    FileDescriptor file = create(std::to_string(number));
    EXPECT_EQ(ftruncate(file.get(), kBytes), 0);
    void* mapping = mmap(nullptr, kBytes, PROT_WRITE, MAP_SHARED, file.get(), 0);
    threads.emplace_back(store_and_set_time, std::move(file), mapping);
  }
  daemon().signal(SIGTERM);
  if (!daemon().ends_within(std::chrono::minutes(1))) {
    ADD_FAILURE() << "the daemon hangs";
    EXPECT_EQ(write(FileDescriptor::open(abort_file, O_WRONLY).get(), "1", 1), 1);
  }
  EXPECT_TRUE(succeeds(daemon().wait(std::chrono::minutes(1))));
}

}  // namespace
}  // namespace tracklfs::test
