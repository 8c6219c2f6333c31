// The promise for a volume as mklfs makes it: a zeroed MiB costs only the file data that lay in it,
// or whose index node of level 1 did.
#include <cstdlib>

#include "damage/live_damage.hpp"
#include "support/effort.hpp"

namespace tracklfs::test {
namespace {

class ZeroedRun : public LiveDamage, public testing::WithParamInterface<uint64_t> {
 protected:
  // The parameter is the sector size.
  ZeroedRun() {
    std::vector<InodeNumber> directories{kRootInode};
    std::vector<InodeNumber> large;
    for (uint64_t number = 0; number < 400; ++number) {
      const InodeNumber parent = directories[random.below(std::min<size_t>(directories.size(), 4))];
      const std::string name = fmt::format("{:_<150}", number);
      if (number % 50 == 1) {
        directories.push_back(disk.create(name, S_IFDIR, parent));
      } else if (number % 50 == 2) {
        disk->names().create(parent, name, {.mode = S_IFLNK | 0777, .symlink_target = name});
      } else {
        const NewInode inode{.mode = S_IFREG | 0644,
                             .xattrs = number % 20 == 0 ? std::vector<Xattr>{{"user.name", name}}
                                                        : std::vector<Xattr>{}};
        const InodeNumber file = disk->names().create(parent, name, inode).inode;
        const bool is_large = number % 100 == 3;
        disk.write(file, 0, random_text(random, is_large ? 300'000 : random.below(6000)));
        if (is_large) {
          disk.write(large.emplace_back(file), 6 * kMiB, "far");
        }
      }
      if (number % 40 == 39) {
        disk.write(large[random.below(large.size())], random.below(200'000),
                   random_text(random, 30'000));
        disk->checkpoint(CheckpointReason::kRequest);
      }
    }
    disk->close();
    truth = look_at(*disk.volume);
  }

  bool may_be_lost(InodeNumber file, BlockIndex index, Extent run) {
    return std::ranges::any_of(std::array{0U, 1U}, [&](unsigned level) {
      const Pointer pointer = pointer_to(
          *disk.volume,
          owner_in_file(*disk.volume, file, level, round_down(index.value, blocks_under(level))));
      return pointer.is_stored() && pointer.extent().overlaps(run);
    });
  }

  void expect_only_its_data_lost(Extent run) {
    SCOPED_TRACE(fmt::format("{} bytes at {}", run.bytes(), byte_offset(run.start)));
    MemoryDevice image(disk.memory);
    zero_sectors(image, run);
    const CheckReport found = repair(image);
    const Sightings seen = look_at_damaged(image);
    for (const std::string& path : changed_paths(truth, seen)) {
      const Sighting& before = truth.at(path);
      ASSERT_TRUE(seen.contains(path) && S_ISREG(before.stat.mode)) << path << "\n" << found.text();
      const Sighting& after = seen.at(path);
      EXPECT_TRUE(is_same_but_for_data(before, after)) << path;
      EXPECT_TRUE(mentions(found.text(), path + ": lost blocks"));
      for (const auto& [index, digest] : before.digests) {
        const uint32_t now = after.digests.contains(index) ? after.digests.at(index) : 0;
        EXPECT_TRUE(now == digest ||
                    (now == kUnreadable && may_be_lost(before.stat.inode, index, run)))
            << path << ", block " << index.value;
      }
    }
  }

  TestVolume disk{{.device_bytes = 24 * kMiB, .sector_bytes = GetParam()}};
  Sightings truth;
};

TEST_P(ZeroedRun, OfOneMiBAnywhereCostsOnlyTheFileDataInItOrIndexedByIt) {
  static constexpr uint64_t kRun = kMiB / kSectorBytes;
  const uint64_t stride = std::getenv("TRACKLFS_FULL") != nullptr ? 64 : kRun * 8 / trials(16);
  const std::vector<Extent> written = disk.memory.stored_extents();
  for (Sector start; start + kRun <= disk.memory.info().whole().end() && !HasFailure();
       start += stride) {
    if (std::ranges::any_of(written,
                            [&](Extent extent) { return extent.overlaps({start, kRun}); })) {
      expect_only_its_data_lost({start, kRun});
    }
  }
}

TEST_P(ZeroedRun, OfTheFirst4MiBCostsNothing) {
  expect_only_its_data_lost({Sector{0}, 4 * kMiB / kSectorBytes});
}

INSTANTIATE_TEST_SUITE_P(WithSectorsOf, ZeroedRun, testing::Values(kSectorBytes, kBlockBytes),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace tracklfs::test
