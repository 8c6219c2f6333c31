// Against a copy of the folders that Linux makes for a SCSI disk.
#include "device/write_cache.hpp"

#include <gtest/gtest.h>

#include <filesystem>

#include "cli/scratch_folder.hpp"
#include "support/machine.hpp"

namespace tracklfs::test {
namespace {

class SysfsCache : public testing::Test {
 protected:
  SysfsCache() {
    std::filesystem::create_directories(scratch / "sda/queue");
    std::filesystem::create_directories(std::filesystem::path(control).parent_path());
    write_whole_file(queue_mode, "write back\n");
    write_whole_file(scratch / "sda/queue/fua", "0\n");
    write_whole_file(control, "write back\n");
  }

  ScratchFolder scratch;
  std::string queue_mode = scratch / "sda/queue/write_cache";
  std::string control = scratch / "sda/device/scsi_disk/0:0:0:0/cache_type";
  std::shared_ptr<WriteCache> cache = write_cache_in(scratch / "sda", "/dev/sda");
};

TEST_F(SysfsCache, ReportsWhatTheQueueSays) {
  EXPECT_EQ(describe(cache->cache_settings().value()), "write cache on, FUA off");
  write_whole_file(scratch / "sda/queue/fua", "1\n");
  EXPECT_EQ(cache->cache_settings(), (CacheSettings{true, true}));
  write_whole_file(queue_mode, "write through\n");
  EXPECT_EQ(describe(cache->cache_settings().value()), "write cache off");
  EXPECT_FALSE(write_cache_under(scratch / "absent")->cache_settings());
}

TEST_F(SysfsCache, TellsTheDriveAndNotOnlyTheKernelAndPutsItBack) {
  for (const auto& [on, off] : {std::pair{"write back\n", "write through\n"},
                                std::pair{"write back, no read (daft)\n", "none\n"}}) {
    write_whole_file(control, on);
    {
      const ScopedWriteCache switched(*cache, false);
      EXPECT_EQ(read_whole_file(control), off);
      EXPECT_EQ(read_whole_file(queue_mode), "write back\n");
    }
    EXPECT_EQ(read_whole_file(control), on);
  }
}

TEST_F(SysfsCache, IsNotSwitchedOnBeneathAStackedDeviceUnlessItWasOn) {
  std::filesystem::create_directories(scratch / "sda/sda2/holders/dm-0");
  write_whole_file(scratch / "sda/sda2/partition", "2\n");
  {
    const ScopedWriteCache switched(*cache, false);
  }
  EXPECT_EQ(read_whole_file(control), "write back\n");

  write_whole_file(queue_mode, "write through\n");
  write_whole_file(control, "write through\n");
  EXPECT_THROW(ScopedWriteCache(*cache, true), Error);
  std::filesystem::remove(scratch / "sda/sda2/holders/dm-0");
  const ScopedWriteCache switched(*cache, true);
  EXPECT_EQ(read_whole_file(control), "write back\n");
}

TEST_F(SysfsCache, RefusesADriveThatKeepsItsSettingOrHasNone) {
  std::filesystem::remove(control);
  std::filesystem::create_symlink("/dev/null", control);
  EXPECT_THROW(cache->set_write_cache(false), Error);
  std::filesystem::remove_all(scratch / "sda/device");
  EXPECT_THROW(cache->set_write_cache(false), Error);
}

}  // namespace
}  // namespace tracklfs::test
