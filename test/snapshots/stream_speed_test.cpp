// In virtual time, and by counts.
#include "snapshots/stream_rig.hpp"

namespace tracklfs::test {
namespace {

TestSetup emulated_drive(uint64_t bytes) {
  return {.device_bytes = bytes, .model = "x300", .volume = {.seed = 1}};
}

TEST(StreamSpeed, OneChangedBlockAmongManyFilesCostsAFewReads) {
  const uint64_t files = std::getenv("TRACKLFS_FULL") != nullptr ? 1'000'000 : 10'000;
  TestVolume disk(emulated_drive(files > 10'000 ? 3 * kGiB : 256 * kMiB));
  InodeNumber directory;
  InodeNumber chosen;
  for (uint64_t file = 0; file < files; ++file) {
    directory = file % 1000 == 0 ? disk.create(fmt::format("{}", file), S_IFDIR) : directory;
    const InodeNumber inode = disk.create(fmt::format("file {}", file), S_IFREG, directory);
    chosen = file == files / 3 ? inode : chosen;
  }
  disk.write(chosen, 0, std::string(8 * kMiB, 'a'));
  disk->snapshots().create({"old"});
  disk.write(chosen, 5 * kMiB, std::string(kBlockBytes, 'b'));
  disk->snapshots().create({"new"});
  disk.remount();

  const uint64_t reads_before = disk.drive->counters().reads;
  const size_t bytes = send_stream(disk, "new", "old").size();
  const uint64_t reads = disk.drive->counters().reads - reads_before;
  fmt::print("{} files: {} bytes, {} reads\n", files, bytes, reads);
  EXPECT_LT(bytes, 2 * kBlockBytes);
  EXPECT_LT(reads, 30);
}

TEST(StreamSpeed, AFullSendStreams) {
  for (const uint64_t file_bytes : {96 * kMiB, 96 * kKiB}) {
    TestVolume disk(emulated_drive(256 * kMiB));
    const std::string contents(file_bytes, 'a');
    for (uint64_t file = 0; file < 96 * kMiB / file_bytes; ++file) {
      disk.write(disk.create(fmt::format("{}", file)), 0, contents);
    }
    disk->snapshots().create({"all"});
    disk.remount();

    const TimePoint start = disk.clock.now();
    const uint64_t bytes = disk->streams().send("all", {}, [](Bytes) {});
    const double seconds = std::chrono::duration<double>(disk.clock.now() - start).count();
    const double share = ratio(static_cast<double>(bytes) / seconds,
                               disk->superblock().streaming_bytes_per_second.value());
    fmt::print("files of {} KiB: {:.0f}% of the streaming rate\n", file_bytes / kKiB, 100 * share);
    EXPECT_GT(share, 0.7);
  }
}

}  // namespace
}  // namespace tracklfs::test
