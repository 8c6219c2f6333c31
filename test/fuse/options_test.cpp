#include "daemon/options.hpp"

#include <gtest/gtest.h>

#include "cli/arguments.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {
namespace {

TEST(MountOptions, AreReadAsPeopleTypeThem) {
  const MountOptions options = parse_mount_options(
      "defaults,,nofail,_netdev, Cache = 1.5 GiB ,COMMIT=500ms,journal=Sequential,cleaner=GREEDY,"
      "autodefrag=off,"
      "heads=2,fastband=On,x-systemd.device-timeout=5,user=ann,NoAtime,degraded,wait=90s,nfs="
      "Async\r\n");
  EXPECT_EQ(options.volume.cache_bytes, 1536 * kMiB);
  EXPECT_EQ(options.volume.commit_interval, std::chrono::milliseconds(500));
  EXPECT_EQ(options.volume.journal, JournalMode::kSequential);
  EXPECT_EQ(options.volume.atime, AtimeMode::kNever);
  EXPECT_EQ(options.cleaner.policy, "greedy");
  EXPECT_EQ(options.cleaner.heads, 2);
  EXPECT_TRUE(options.cleaner.fast_band);
  EXPECT_FALSE(options.cleaner.auto_defragment);
  EXPECT_TRUE(options.degraded);
  EXPECT_EQ(options.wait, std::chrono::seconds(90));
  EXPECT_FALSE(options.sync_nfs);
}

TEST(MountOptions, CachesSuitTheMachineUnlessTheyAreBounded) {
  const auto sizes = [](std::string_view list, uint64_t memory_bytes) {
    const VolumeOptions volume = sized_for_memory(parse_mount_options(list), memory_bytes).volume;
    return std::array{volume.cache_bytes, volume.idle_cache_bytes, volume.read_ahead_bytes};
  };
  EXPECT_EQ(sizes("", 256 * kMiB), (std::array{32 * kMiB, 128 * kMiB, 16 * kMiB}));
  EXPECT_EQ(sizes("", 64 * kGiB), (std::array{128 * kMiB, 32 * kGiB, 256 * kMiB}));
  EXPECT_EQ(sizes("cache=128M", 64 * kGiB), (std::array<uint64_t, 3>{128 * kMiB, 0, 0}));
  EXPECT_FALSE(same_tuning(parse_mount_options(""), parse_mount_options("cache=128M")));
}

TEST(MountOptions, TheLastOfTwoOppositesCounts) {
  const MountOptions options = parse_mount_options("ro,nosuid,noatime,rw,strictatime");
  EXPECT_EQ(options.flags, MS_NOSUID | MS_STRICTATIME);
  EXPECT_FALSE(options.volume.read_only);
}

TEST(MountOptions, AQuotedContextKeepsItsCommasAndCase) {
  EXPECT_EQ(parse_mount_options("context=\"u:r:T:s0:c1,c2\",ro").kernel_options,
            std::vector<std::string>{"context=\"u:r:T:s0:c1,c2\""});
}

TEST(MountOptions, AQuoteThatIsNeverClosedDropsNothingInSilence) {
  for (const char* list : {"cache=\"1G,ro", "rw,,\"ro", "noatime,ro\""}) {
    EXPECT_THROW(parse_mount_options(list), UsageError) << list;
  }
}

TEST(MountOptions, AWrongOneIsNamedInTheError) {
  for (const char* option :
       {"cahce=1G", "cache", "cache=128", "cache=-1M", "commit=0", "commit=soon", "journal=fast",
        "cleaner=none", "heads=0", "heads=2x", "heads=99999999999", "fastband", "autodefrag=1",
        "ro=1", "degraded=no", "wait", "wait=-1", "nfs=on"}) {
    try {
      parse_mount_options(std::string("rw,") + option);
      ADD_FAILURE() << option;
    } catch (const UsageError& error) {
      EXPECT_NE(std::string(error.what()).find(option), std::string::npos) << error.what();
    }
  }
}

TEST(MountOptions, SloppinessExcusesUnknownNamesButNotBadValues) {
  EXPECT_TRUE(parse_mount_options("nonsense,ro", true).volume.read_only);
  EXPECT_THROW(parse_mount_options("cache=lots", true), UsageError);
}

}  // namespace
}  // namespace tracklfs::test
