// What index nodes and inodes cost to read, with much memory and with little.
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <fstream>
#include <thread>

#include "base/crc32c.hpp"
#include "base/random.hpp"
#include "check/check.hpp"
#include "lfs/mkfs.hpp"
#include "lfs/store/tree.hpp"
#include "lfs/tables/inode_table.hpp"
#include "lfs/volume.hpp"
#include "scale/watched_device.hpp"

namespace tracklfs::test {
namespace {

// Does to this process's MADV_FREE pages what the kernel does when memory is short.
void reclaim_offered_pages() {
  std::ifstream maps("/proc/self/smaps");
  std::vector<std::pair<void*, void*>> offered;
  std::pair<void*, void*> mapping;
  for (std::string line; std::getline(maps, line);) {
    if (line.starts_with("LazyFree:") && std::stoull(line.substr(9)) > 0) {
      offered.push_back(mapping);
    } else if (line.find('-') < line.find(' ')) {
      ASSERT_EQ(std::sscanf(line.c_str(), "%p-%p", &mapping.first, &mapping.second), 2);
    }
  }
  for (const auto& [start, end] : offered) {
    ASSERT_EQ(madvise(start, static_cast<char*>(end) - static_cast<char*>(start), MADV_PAGEOUT), 0);
  }
}

class MetadataReads : public testing::Test {
 protected:
  static constexpr uint64_t kNodes = 4096;
  static constexpr VolumeOptions kLittleMemory{
      .cache_bytes = kMinCacheBytes, .atime = AtimeMode::kNever, .seed = 1};
  static constexpr VolumeOptions kIdleMemory{.cache_bytes = 2 * kMiB,
                                             .idle_cache_bytes = 128 * kMiB,
                                             .atime = AtimeMode::kNever,
                                             .seed = 1};

  MetadataReads() {
    format_volume(device, clock, {.seed = 1});
    mount(kIdleMemory);
  }

  void mount(const VolumeOptions& options) {
    if (volume) {
      volume->close();
    }
    volume.emplace(device, clock, options);
    device.reset_counts();
  }

  InodeNumber create(std::string_view name) {
    const InodeNumber file = volume->names().create(kRootInode, name, {.mode = S_IFREG}).inode;
    volume->inodes().forget(file, 1);
    return file;
  }

  // One block under each index node stands for the whole mebibyte.
  void write_under(uint64_t node) { volume->files().write(table, node * kMiB, Block{}); }
  void read_under(uint64_t node) {
    Block block;
    ASSERT_EQ(volume->files().read(table, node * kMiB, block), kBlockBytes);
  }
  void write_table() {
    table = create("table");
    for (uint64_t node = 0; node < kNodes; ++node) {
      write_under(node);
    }
  }
  void overwrite_at_random(uint64_t count) {
    while (count-- > 0) {
      write_under(random.below(kNodes));
    }
  }
  // Returns the device's reads for each.
  double read_at_random(uint64_t count) {
    device.reset_counts();
    for (uint64_t done = 0; done < count; ++done) {
      read_under(random.below(kNodes));
    }
    return ratio(device.reads.load(), count);
  }

  // As `ls -l` does. Returns how many entries there were.
  uint64_t list_long(InodeNumber directory, const std::function<void(const Stat&)>& visit) {
    uint64_t count = 0;
    for (uint64_t cookie = 0;;) {
      if (cookie != 0) {
        volume->names().stat_ahead(directory, cookie);
      }
      const std::vector<DirectoryEntry> entries = volume->names().list(directory, cookie, 100);
      if (entries.empty()) {
        return count;
      }
      for (const DirectoryEntry& entry : entries) {
        if (entry.type == S_IFREG) {
          visit(volume->inodes().stat(entry.inode));
          EXPECT_TRUE(volume->inodes().xattrs(entry.inode).empty());
          ++count;
        }
      }
      cookie = entries.back().cookie;
    }
  }

  uint64_t metadata_bytes() { return volume->totals().metadata_blocks * kBlockBytes; }

  uint64_t bytes_read_by_fsck() {
    volume->close();
    device.reset_counts();
    EXPECT_EQ(check_volume(device, clock, {.cache_bytes = kMinCacheBytes}).text(), "");
    return device.read_bytes;
  }

  VirtualClock clock;
  WatchedDevice device{4 * kGiB};
  std::optional<Volume> volume;
  Random random{1};
  InodeNumber table;
};

TEST_F(MetadataReads, AnAgedIndexIsFetchedInFewRequestsAndGivenBackUnderPressure) {
  write_table();
  overwrite_at_random(kNodes);

  mount(kIdleMemory);
  overwrite_at_random(1200);
  fmt::print("1200 overwrites: {} reads\n", device.reads.load());
  EXPECT_LT(device.reads, 120U);
  read_at_random(1000);
  EXPECT_LT(read_at_random(1000), 1.02);
  const CacheUsage warm = volume->cache_usage();
  EXPECT_LE(warm.used_bytes, kIdleMemory.cache_bytes);
  EXPECT_GT(warm.idle_used_bytes, metadata_bytes() * 3 / 4);
  EXPECT_LT(warm.idle_used_bytes, metadata_bytes() + 2 * kMiB);

  reclaim_offered_pages();
  EXPECT_LT(volume->cache_usage().idle_used_bytes, 2 * kMiB);
  EXPECT_LT(read_at_random(1000), 1.15);
  EXPECT_EQ(volume->health().damaged_blocks(), 0U);
  bytes_read_by_fsck();
}

TEST_F(MetadataReads, FillingHolesFetchesTheIndexInFewRequestsToo) {
  write_table();
  mount(kIdleMemory);
  for (uint64_t node = 0; node < 400; ++node) {
    volume->files().write(table, node * 10 * kMiB + kBlockBytes, Block{});
  }
  EXPECT_LT(device.reads, 80U);
}

TEST_F(MetadataReads, ThreadsThatMissInOnePlaceFetchItOnce) {
  constexpr int kThreads = 8;
  write_table();
  mount(kIdleMemory);
  read_under(1000);
  device.reset_counts();
  device.stall(true);
  std::vector<std::jthread> threads;
  for (int number = 0; number < kThreads; ++number) {
    threads.emplace_back([this, number] { read_under(1001 + number); });
  }
  // Some wait for another's request, which the device cannot see.
  for (int waited_ms = 0; waited_ms < 100 && device.waiting < kThreads; ++waited_ms) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  const uint64_t asked = device.read_bytes;
  device.stall(false);
  EXPECT_LT(asked, 2 * kMiB);
}

TEST(IdleCache, TakesABlockAgainWhosePageTheKernelHasTaken) {
  constexpr uint64_t kBlocks = 512;
  IdleCache cache(8 * kBlocks * kBlockBytes);
  Block block;
  block.fill(std::byte{1});
  const auto place = [checksum = crc32c(block)](uint64_t number) {
    return Location{{Sector{(number + 1) * kSectorsPerBlock}, kSectorsPerBlock}, checksum};
  };
  for (uint64_t number = 0; number < kBlocks; ++number) {
    cache.put(place(number), block);
  }
  reclaim_offered_pages();
  ASSERT_EQ(cache.find(place(0)), nullptr);
  cache.put(place(1), block);
  EXPECT_NE(cache.find(place(1)), nullptr);
}

TEST_F(MetadataReads, WithLittleMemoryARandomReadCostsLittleMoreThanItsNode) {
  write_table();
  mount(kLittleMemory);
  EXPECT_LT(read_at_random(2000), 2.2);
  EXPECT_LT(device.read_bytes, 2000 * 4 * kBlockBytes);
  EXPECT_EQ(volume->cache_usage().idle_used_bytes, 0U);
}

TEST_F(MetadataReads, ADamagedNeighbourHarmsOnlyItsOwnReads) {
  write_table();
  mount(kIdleMemory);
  const Pointer damaged = parts_for_testing(*volume).store.transact([&](const Transaction& tx) {
    return TreeReader(tx, InodeReader(tx).get(table).contents).find(block_at(9 * kMiB), 1);
  });
  device.memory().poke(byte_offset(damaged.sector()), text_bytes("rot"));
  for (uint64_t node = 0; node < 9; ++node) {
    read_under(node * 7);
  }
  EXPECT_EQ(volume->health().damaged_blocks(), 0U);
  EXPECT_THROW(read_under(9), Error);
  EXPECT_EQ(volume->health().damaged_blocks(), 1U);
}

TEST_F(MetadataReads, ListingAndCheckingTenCachefulsReadsThemAtMostFiveTimes) {
  constexpr uint64_t kFiles = 36'000;
  mount({.seed = 1});
  for (uint64_t number = 0; number < kFiles; ++number) {
    clock.sleep_for(std::chrono::nanoseconds(random.between(20'000, 200'000)));
    create(fmt::format("file{}", number));
  }
  mount(kLittleMemory);
  const uint64_t metadata = metadata_bytes();
  ASSERT_GE(metadata, 10 * kLittleMemory.cache_bytes);

  EXPECT_EQ(list_long(kRootInode,
                      [&](const Stat& stat) {
                        ASSERT_EQ(stat.mode, S_IFREG);
                        ASSERT_LE(volume->cache_usage().used_bytes, kLittleMemory.cache_bytes);
                      }),
            kFiles);
  const uint64_t listed = device.read_bytes;
  fmt::print("Listing: {:.2f} times, in {} reads\n", ratio(listed, metadata), device.reads.load());
  EXPECT_LT(listed, 5 * metadata);
  const uint64_t checked = bytes_read_by_fsck();
  fmt::print("fsck: {:.2f} times\n", ratio(checked, metadata));
  EXPECT_LT(checked, 5 * metadata);
}

TEST_F(MetadataReads, InodesThatWereFetchedAheadAreNeverStale) {
  std::map<InodeNumber, uint64_t> sizes;
  for (uint64_t number = 0; number < 4000; ++number) {
    const InodeNumber file = create(fmt::format("file{}", number));
    sizes[file] = volume->inodes().change(file, {.size = random.below(kGiB)}).size;
  }
  const std::map<InodeNumber, uint64_t> before = sizes;
  volume->snapshots().create({.name = "before"});
  mount(kLittleMemory);

  uint64_t visited = 0;
  list_long(kRootInode, [&](const Stat& stat) {
    ASSERT_EQ(stat.size, sizes.at(stat.inode));
    if (++visited % 16 == 0) {
      const InodeNumber other = sizes.begin()->first + random.below(sizes.size());
      sizes[other] = volume->inodes().change(other, {.size = visited}).size;
    }
    if (visited % 200 == 0) {
      volume->checkpoint(CheckpointReason::kRequest);
    }
  });
  EXPECT_EQ(visited, sizes.size());

  mount(kLittleMemory);
  list_long(volume->names().lookup(kSnapshotsInode, "before")->inode,
            [&](const Stat& stat) { ASSERT_EQ(stat.size, before.at(in_snapshot(0, stat.inode))); });
  EXPECT_LT(device.reads, sizes.size() / 10);
}

TEST_F(MetadataReads, CheckingAVerySparseFileReadsItAtMostFiveTimes) {
  table = create("sparse");
  for (uint64_t count = 0; count < 1000; ++count) {
    write_under(random.below(uint64_t{1} << 24));
  }
  volume->checkpoint(CheckpointReason::kRequest);
  const uint64_t stored = metadata_bytes() + volume->totals().data_blocks * kBlockBytes;
  const uint64_t checked = bytes_read_by_fsck();
  fmt::print("fsck: {:.2f} times\n", ratio(checked, stored));
  EXPECT_LT(checked, 5 * stored);
}

}  // namespace
}  // namespace tracklfs::test
