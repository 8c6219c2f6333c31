// The commands that change a volume, fstrim, and what a mount writes by itself.
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <csignal>
#include <filesystem>
#include <sstream>

#include "lfsctl/fixture.hpp"

namespace tracklfs::test {
namespace {

using namespace std::chrono_literals;

uint64_t kernel_written_bytes(const std::string& block_device) {
  static constexpr int kWrittenSectorsField = 7;
  const std::string name = std::filesystem::path(block_device).filename();
  std::istringstream fields(read_whole_file("/sys/block/" + name + "/stat"));
  uint64_t sectors = 0;
  for (int field = 0; field < kWrittenSectorsField; ++field) {
    fields >> sectors;
  }
  return sectors * kSectorBytes;
}

uint64_t allocated_bytes(const std::string& path) {
  struct stat status{};
  EXPECT_EQ(stat(path.c_str(), &status), 0);
  return status.st_blocks * kSectorBytes;
}

TEST_F(Lfsctl, CleanEmptiesSegmentsMountedOrNot) {
  format("128M", {"--segment-size", "256K"});
  for (const std::string& target : {mount_point, device}) {
    mount();
    const std::string contents = scatter("file", 8 * kMiB, 1500);
    if (target == device) {
      unmount();
    }
    const uint64_t empty_before = number("stat", target, "empty_bytes");
    EXPECT_GT(number("clean", target, "cleaned_segments"), 10U);
    EXPECT_GT(number("stat", target, "empty_bytes"), empty_before + 2 * kMiB);
    target == device ? mount() : remount();
    EXPECT_TRUE(read_whole_file(at("file")) == contents);
    unmount();
    EXPECT_TRUE(fsck_is_clean());
  }
}

TEST_F(Lfsctl, DefragRewritesOnlyWhatItIsGiven) {
  format("128M");
  mount();
  ASSERT_TRUE(succeeds(shell("mkdir folder")));
  std::string contents;
  for (const char* name : {"file", "folder/inner", "other"}) {
    contents = scatter(name, 4 * kMiB, 500);
  }
  const auto extents = [&](const std::string& name) {
    return ask({"dump", device, "file", name}).at("extents").size();
  };
  const auto modified = std::filesystem::last_write_time(at("file"));
  EXPECT_EQ(number("defrag", at("file"), "files"), 1U);
  EXPECT_LT(extents("file"), 40U);
  EXPECT_GT(extents("folder/inner"), 300U);
  EXPECT_EQ(number("defrag", at("file"), "moved_bytes"), 0U);
  EXPECT_EQ(number("defrag", at("folder"), "files"), 1U);
  EXPECT_LT(extents("folder/inner"), 40U);
  unmount();
  EXPECT_GT(extents("other"), 300U);
  EXPECT_EQ(number("defrag", device, "files"), 3U);
  EXPECT_LT(extents("other"), 40U);
  EXPECT_TRUE(fsck_is_clean());
  mount();
  EXPECT_TRUE(std::filesystem::last_write_time(at("file")) == modified);
  for (const char* name : {"file", "folder/inner", "other"}) {
    EXPECT_TRUE(read_whole_file(at(name)) == contents) << name;
  }
}

TEST_F(Lfsctl, AlignCutsEmptySegmentsToTracksAroundTheData) {
  format("64M", {"--geometry", "none"});
  mount();
  const std::string contents = scatter("file", 4 * kMiB, 0);
  EXPECT_TRUE(says(0, "does not rotate", {"align", mount_point}));
  unmount();
  emulate("atlas10k2");
  mount();
  EXPECT_EQ(ask({"align", mount_point, "--time", "0s"}).at("complete"), false);
  EXPECT_GT(ask({"align", mount_point}).at("aligned_share"), 0.75);
  remount();
  EXPECT_GT(ask({"stat", mount_point}).at("aligned_share"), 0.75);
  EXPECT_TRUE(read_whole_file(at("file")) == contents);
  unmount();
  EXPECT_TRUE(fsck_is_clean());
}

TEST_F(Lfsctl, AReadOnlyMountRefusesChanges) {
  format("32M");
  mount("ro");
  for (const char* command : {"clean", "defrag", "align"}) {
    EXPECT_TRUE(says(1, "read-only", {command, mount_point}));
  }
  EXPECT_TRUE(says(0, "good", {"health", mount_point}));
}

// The drive makes the work take many seconds, so it is still going on when the signal comes.
TEST_F(Lfsctl, CtrlCStopsLongWorkAndLosesNothing) {
  format("128M");
  mount();
  const std::string contents = scatter("file", 32 * kMiB, 4000);
  unmount();
  emulate("atlas10k+nocache");
  for (const bool mounted : {false, true}) {
    if (mounted) {
      mount();
    }
    for (const char* command : {"defrag", "clean"}) {
      Process work({"lfsctl", command, mounted ? mount_point : device});
      ASSERT_FALSE(work.ends_within(500ms)) << work.result().errors;
      work.signal(SIGINT);
      EXPECT_TRUE(exits_with(130, work.wait(30s))) << command;
    }
  }
  unmount();
  device = image;
  EXPECT_TRUE(fsck_is_clean());
  mount();
  EXPECT_TRUE(read_whole_file(at("file")) == contents);
  EXPECT_GT(number("clean", mount_point, "cleaned_segments"), 0U) << "the work was not cut short";
}

TEST_F(Lfsctl, UmountReturnsOnceTheVolumeIsClosed) {
  format("32M");
  mount();
  {
    const FileDescriptor busy = FileDescriptor::open(at("file"), O_CREAT | O_WRONLY);
    EXPECT_TRUE(says(1, "busy", {"umount", mount_point}));
  }
  ASSERT_TRUE(succeeds(shell("mkdir folder")));
  EXPECT_TRUE(says(1, "no trackLFS volume is mounted there", {"umount", at("folder")}));
  EXPECT_EQ(ask({"umount", mount_point}).at("closed"), true);
  EXPECT_EQ(ask({"dump", device}).at("checkpoints")[1].at("clean"), true);
  EXPECT_TRUE(succeeds(daemon().wait(30s)));
}

TEST_F(Lfsctl, UmountTakesAwayAMountWhoseDaemonDied) {
  format("32M");
  mount();
  daemon().signal(SIGKILL);
  daemon().wait(30s);
  EXPECT_TRUE(says(1, "daemon has died", {"stat", mount_point}));
  EXPECT_TRUE(says(0, "could not be reached", {"umount", mount_point}));
  EXPECT_FALSE(is_mount_point(mount_point));
}

TEST_F(Lfsctl, FstrimDiscardsFreeSegmentsAndNoOthers) {
  REQUIRE(installed({"fstrim"}));
  format("128M");
  mount();
  const std::string contents = scatter("kept", 4 * kMiB, 300);
  ASSERT_TRUE(succeeds(shell("head -c 40M /dev/urandom > gone; sync gone; rm gone")));
  const uint64_t before = allocated_bytes(image);
  EXPECT_TRUE(succeeds(shell("fstrim --minimum 126M .; fstrim --offset 100M --length 10M .")));
  EXPECT_GE(allocated_bytes(image), before);
  EXPECT_TRUE(exits_with(1, shell("fstrim --offset 1T .")));
  EXPECT_TRUE(succeeds(shell("fstrim .")));
  EXPECT_LT(allocated_bytes(image), before - 35 * kMiB);
  crash();
  EXPECT_TRUE(fsck_is_clean());
  mount();
  EXPECT_TRUE(read_whole_file(at("kept")) == contents);
}

TEST_F(Lfsctl, WrittenBytesAgreeWithTheKernelsCount) {
  REQUIRE(loop_access());
  attach_loop("64M");
  format();
  const uint64_t counted_before = number("cost", device, "device_written_bytes");
  const uint64_t kernel_before = kernel_written_bytes(device);
  mount();
  scatter("journalled", kMiB, 300, 1);
  scatter("cleaned", 36 * kMiB, 8000);
  unmount();
  const Json cost = ask({"cost", device});
  const double agreement = ratio(cost.at("device_written_bytes").get<uint64_t>() - counted_before,
                                 kernel_written_bytes(device) - kernel_before);
  EXPECT_GT(cost.at("cleaner_written_bytes"), 0);
  EXPECT_GT(cost.at("journal_bytes"), kMiB);
  EXPECT_NEAR(agreement, 1, 0.002);
}

TEST_F(Lfsctl, AVolumeComesToRestKeepsItsSpaceAndSyncsWithoutWriting) {
  REQUIRE(loop_access());
  attach_loop("64M");
  format();
  mount("commit=100ms");
  const auto available_blocks = [&] {
    struct statvfs space{};
    EXPECT_EQ(statvfs(mount_point.c_str(), &space), 0);
    return space.f_bavail;
  };
  scatter("file", available_blocks() * 7 / 10 * kBlockBytes, 8000);
  const uint64_t available = available_blocks();

  // Idle cleaning begins after two seconds. On a busy machine it may stall, so a quiet spell alone
  // does not show that it is over.
  const auto is_quiet = [&] {
    const uint64_t written = kernel_written_bytes(device);
    system_clock().sleep_for(2500ms);
    EXPECT_TRUE(succeeds(shell(
        "for n in 1 2 3 4 5; do sync -f .; sync . file; lfsctl segments . > /dev/null; done")));
    system_clock().sleep_for(300ms);
    return kernel_written_bytes(device) == written;
  };
  for (int round = 0; !is_quiet(); ++round) {
    ASSERT_LT(round, 30) << "the cleaner does not come to rest, or syncing writes";
  }
  EXPECT_GE(available_blocks(), available);
}

}  // namespace
}  // namespace tracklfs::test
