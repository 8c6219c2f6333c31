#include <set>

#include "lfs/test_volume.hpp"
#include "raid/assembly.hpp"

namespace tracklfs::test {
namespace {

void expect_apart_and_inside(const std::vector<SegmentEntry>& segments, const Superblock& super) {
  Sector earliest = super.shape().segment_area.start;
  for (const SegmentEntry& segment : segments) {
    ASSERT_GE(segment.extent().start, earliest);
    ASSERT_EQ(byte_offset(segment.extent().start) % super.write_unit_bytes, 0U);
    ASSERT_EQ(segment.extent().bytes() % super.write_unit_bytes, 0U);
    earliest = segment.extent().end();
  }
  EXPECT_LE(earliest, super.shape().segment_area.end());
}

TEST(Formatting, MakesEachTrackASegment) {
  TestVolume disk({.device_bytes = 4 * kGiB, .model = "atlas10k"});
  std::set<uint64_t> lengths;
  for (const SegmentEntry& segment : disk.segments()) {
    ASSERT_TRUE(segment.is_aligned());
    ASSERT_EQ(disk.device().track_at(segment.extent().start), segment.extent());
    lengths.insert(segment.sectors);
  }
  EXPECT_GT(lengths.size(), 3U);
}

TEST(Formatting, ForLargeSectorsKeepsSegmentsWithinTracksOfSmallOnes) {
  TestVolume disk({.device_bytes = 256 * kMiB,
                   .model = "atlas10k",
                   .format = {.sector_bytes = kBlockBytes, .seed = 1}});
  ASSERT_EQ(disk->superblock().write_unit_bytes, kBlockBytes);
  std::vector<SegmentEntry> segments = disk.segments();
  expect_apart_and_inside(segments, disk->superblock());
  for (const SegmentEntry& segment : std::span(segments).subspan(1, segments.size() - 2)) {
    const Extent track = disk.device().track_at(segment.extent().start).value();
    ASSERT_TRUE(segment.is_aligned() && track.contains(segment.extent()));
    ASSERT_LT(track.sectors - segment.sectors, 2 * kSectorsPerBlock);
  }
}

TEST(Formatting, RefusesAZonedDriveAndAMisalignedPartition) {
  DeviceInfo sound{.name = "disk", .size_bytes = kGiB, .physical_sector_bytes = kBlockBytes};
  EXPECT_NO_THROW(check_format(sound, {}));
  for (const auto flaw : {&DeviceInfo::misaligned, &DeviceInfo::host_managed}) {
    DeviceInfo flawed = sound;
    flawed.*flaw = true;
    EXPECT_EQ(error_from([&] { check_format(flawed, {}); }), EINVAL);
    EXPECT_EQ(error_from([&] { require_fit_for_array(MemoryDevice(flawed)); }), EINVAL);
  }
}

TEST(Formatting, AWrongOrPartialTrackMapCostsNoData) {
  Random random(5);
  for (int round = 0; round < 20; ++round) {
    TestSetup setup{.device_bytes = 64 * kMiB, .sector_bytes = 4096};
    for (Sector next{random.below(9000)}; next < sector_at(80 * kMiB);) {
      const TrackRun run{next, random.between(1, 1500), random.between(1, 30)};
      setup.format.tracks.append(run);
      next = next + run.track_sectors * run.tracks + (random.chance(0.3) ? random.below(5000) : 0);
    }
    TestVolume disk(setup);
    expect_apart_and_inside(disk.segments(), disk->superblock());
    const std::string text = random_text(random, 2 * kMiB);
    const InodeNumber file = disk.create("file");
    disk.write(file, 0, text);
    disk.remount();
    ASSERT_TRUE(disk.read(file) == text);
  }
}

TEST(Formatting, RefusesWhatDoesNotFitBeforeWriting) {
  VirtualClock clock;
  MemoryDevice device(32 * kMiB);
  AlignedBuffer before(kBlockBytes);
  Random(1).fill(before.bytes());
  device.write({}, before.bytes());
  for (const FormatOptions& options : {FormatOptions{.label = std::string(65, 'x')},
                                       {.segment_bytes = kMiB},
                                       {.segment_bytes = kKiB},
                                       {.journal_bytes = 30 * kMiB},
                                       {.journal_bytes = 64 * kMiB}}) {
    EXPECT_EQ(error_from([&] { format_volume(device, clock, options); }), EINVAL);
  }
  AlignedBuffer after(kBlockBytes);
  device.read({}, after.bytes());
  EXPECT_TRUE(std::ranges::equal(before.bytes(), after.bytes()));
}

TEST(Formatting, LeavesNoVolumeWhenInterrupted) {
  TestVolume disk;
  disk->close();
  const FormatOptions stopping{.progress = [](uint64_t, uint64_t) { return false; }};
  EXPECT_EQ(error_from([&] { format_volume(disk.device(), disk.clock, stopping); }), EINTR);
  EXPECT_NE(error_from([&] { disk.mount(); }), 0);
}

}  // namespace
}  // namespace tracklfs::test
