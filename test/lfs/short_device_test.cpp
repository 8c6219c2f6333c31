#include "check/check.hpp"
#include "lfs/io/fixed_area.hpp"
#include "lfs/test_volume.hpp"

namespace tracklfs::test {
namespace {

TEST(ShortDevice, IsOnlyReadWhileTheSegmentThatItCutsIsInUse) {
  TestVolume disk({.device_bytes = kMinVolumeBytes});
  const InodeNumber file = disk.create("file");
  const std::string text(256 * kKiB, 'x');
  for (uint64_t step = 0; disk.segments().back().is_empty(); ++step) {
    ASSERT_LT(step, 1000U);
    disk.write(file, step % 24 * text.size(), text);
    disk->syncer().sync_file(file);
  }
  disk->close();
  const SegmentEntry last = disk.segments().back();
  ASSERT_FALSE(last.is_empty());

  AlignedBuffer kept(round_down(byte_offset(last.extent().end()), kBlockBytes) - kBlockBytes);
  disk.memory.read({}, kept.bytes());
  MemoryDevice shorter(kept.size());
  shorter.write({}, kept.bytes());
  EXPECT_EQ(error_from([&] { Volume(shorter, disk.clock, {}).close(); }), EINVAL);
  Volume reading(shorter, disk.clock, {.read_only = true});
  EXPECT_EQ(reading.inodes().stat(file).size, disk->inodes().stat(file).size);
}

TEST(ShortDevice, IsNamedByTheCheckThatFindsBlocksMissing) {
  TestVolume disk({.device_bytes = kMinVolumeBytes});
  const InodeNumber file = disk.create("file");
  const std::string text(256 * kKiB, 'x');
  for (uint64_t step = 0; disk.segments().back().utilisation() < 0.5; ++step) {
    ASSERT_LT(step, 1000U);
    disk.write(file, step % 24 * text.size(), text);
    disk->syncer().sync_file(file);
  }
  disk->close();

  AlignedBuffer kept(round_up(byte_offset(disk.segments().back().extent().start), kBlockBytes));
  disk.memory.read({}, kept.bytes());
  MemoryDevice shorter(kept.size());
  shorter.write({}, kept.bytes());
  ASSERT_FALSE(is_badly_truncated(disk->shape(), shorter.info()));
  const CheckReport report = check_volume(shorter, disk.clock);
  EXPECT_TRUE(report.has_losses());
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "the device is truncated", report.text());
}

}  // namespace
}  // namespace tracklfs::test
