// Work must not grow with the size of a volume or a file. With TRACKLFS_FULL set, the large volume
// has ten million segments.
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <cstdlib>
#include <future>
#include <thread>

#include "base/random.hpp"
#include "lfs/mkfs.hpp"
#include "lfs/volume.hpp"
#include "scale/watched_device.hpp"

namespace tracklfs::test {
namespace {

class Scale : public testing::Test {
 protected:
  static constexpr uint64_t kTrackSectors = 2 * kMiB / kSectorBytes - 8;

  void format(uint64_t tracks) {
    FormatOptions options{.seed = 1};
    options.tracks.append({Sector{0}, kTrackSectors, tracks});
    device.emplace(tracks * kTrackSectors * kSectorBytes);
    format_volume(*device, clock, options);
    mount();
  }

  void mount(const VolumeOptions& options = {.seed = 1}) {
    if (volume) {
      volume->close();
    }
    device->reset_counts();
    volume.emplace(*device, clock, options);
  }

  InodeNumber create(std::string_view name, uint64_t size_bytes) {
    const InodeNumber file = volume->names().create(kRootInode, name, {.mode = S_IFREG}).inode;
    volume->files().write(file, 0, std::vector(size_bytes, std::byte{7}));
    return file;
  }

  // Marks nine tenths of the segments, from the start, as partly used. The pages take their turns
  // in a random order, with checkpoints between, so that the table itself lies scattered.
  void scatter_usage() {
    Parts& parts = parts_for_testing(*volume);
    const uint64_t pages = parts.super.shape().usage_pages * 9 / 10;
    constexpr uint64_t kStride = 1'000'003;  // a prime, so that every page comes once
    Random random(1);
    for (uint64_t step = 1; step <= pages; ++step) {
      parts.store.transact([&](Irreversible& tx) {
        for (const SegmentEntry& segment :
             parts.usage.page(tx, step * kStride % pages).segments()) {
          if (parts.usage.is_free(segment)) {
            const Extent live{segment.extent().start, random.between(1, 400) * kSectorsPerBlock};
            tx.edit_usage_changes().push_back({.extent = live});
          }
        }
      });
      parts.store.transact([&](Irreversible& tx) { parts.usage.apply_changes(tx); });
      if (step % (pages / 20) == 0) {
        parts.store.transact([&](Irreversible& tx) { parts.allocator.reset(tx); });
        volume->checkpoint(CheckpointReason::kRequest);
      }
    }
  }

  VirtualClock clock;
  std::optional<WatchedDevice> device;
  std::optional<Volume> volume;
};

TEST_F(Scale, MountingAndCheckpointingTouchLittleOfALargeUsageTable) {
  const uint64_t segments = std::getenv("TRACKLFS_FULL") != nullptr ? 10'000'100 : 500'000;
  const uint64_t table_bytes = segments * sizeof(SegmentEntry);
  format(segments);
  scatter_usage();

  mount();
  fmt::print("Mounting {} segments read {} bytes\n", segments, device->read_bytes.load());
  EXPECT_LT(device->read_bytes, std::min(16 * kMiB, table_bytes / 2));

  device->reset_counts();
  create("file", kBlockBytes);
  volume->checkpoint(CheckpointReason::kRequest);
  EXPECT_LT(device->read_bytes, 4 * kMiB);
  EXPECT_LT(device->written_bytes, 256 * kKiB);
}

TEST_F(Scale, DeletingAHugeFileReadsNoneOfItsMapAndFreesItsSpaceAtOnce) {
  format(20'000);
  const uint64_t available = volume->space().available_blocks;
  volume->files().reserve(create("huge", 0), 0, 8 * kGiB, false);
  mount();
  volume->inodes().forget(volume->names().lookup(kRootInode, "huge")->inode, 1);

  device->reset_counts();
  volume->names().unlink(kRootInode, "huge");
  EXPECT_LT(device->read_bytes, 2 * kMiB);  // the map has 32
  // But for the deferred frees's block and its twin, which each count twice.
  EXPECT_EQ(volume->space().available_blocks, available - 4);
}

TEST_F(Scale, ConcurrentMissesSyncsAndWritersDoNotHoldUpAReaderOfCachedData) {
  format(200);
  const InodeNumber cold = create("cold", 4 * kMiB);
  mount({.cache_bytes = 8 * kMiB, .atime = AtimeMode::kStrict});
  const InodeNumber cached = create("cached", kBlockBytes);
  const InodeNumber log = create("log", kBlockBytes);

  device->stall(true);
  std::vector<std::jthread> blocked;
  const auto block_on_the_disk = [&](const std::function<void()>& work) {
    const int before = device->waiting;
    blocked.emplace_back(work);
    while (device->waiting == before) {
      std::this_thread::yield();
    }
  };
  block_on_the_disk([&] {
    Block block;
    volume->files().read(cold, 3 * kMiB, block);
  });
  block_on_the_disk([&] { volume->syncer().sync_file(log); });
  block_on_the_disk([&] { create("bulk", 8 * kMiB); });

  // Every read makes a record of its access time, and these are more than may wait for a commit.
  std::future<void> reader = std::async(std::launch::async, [&] {
    Block block;
    for (int count = 0; count < 20'000; ++count) {
      volume->files().read(cached, 0, block);
    }
    EXPECT_EQ(block.back(), std::byte{7});
  });
  EXPECT_EQ(reader.wait_for(std::chrono::minutes(1)), std::future_status::ready);
  device->stall(false);
}

}  // namespace
}  // namespace tracklfs::test
