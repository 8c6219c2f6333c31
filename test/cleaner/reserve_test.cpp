// The reserve is small, so these try the layouts in which moving a block dirties the most metadata.
#include "lfs/test_volume.hpp"

namespace tracklfs::test {
namespace {

struct Scatter {
  const char* name;
  uint64_t blocks_a_file;
  uint64_t stride_blocks;
};

std::ostream& operator<<(std::ostream& out, const Scatter& scatter) {
  return out << scatter.name;
}

class FullVolume : public testing::TestWithParam<Scatter> {
 protected:
  struct Spot {
    InodeNumber file;
    uint64_t offset;
  };

  void fill() {
    const auto add_file = [&] {
      const InodeNumber file = disk.create(std::to_string(spots.size()));
      for (uint64_t block = 0; block < GetParam().blocks_a_file; ++block) {
        const Spot spot{file, block * GetParam().stride_blocks * kBlockBytes};
        disk.write(spot.file, spot.offset, text);
        spots.push_back(spot);
      }
    };
    int error = 0;
    while (error == 0) {
      error = error_from(add_file);
    }
    ASSERT_EQ(error, ENOSPC);
    ASSERT_EQ(disk->space().available_blocks, 0U);
    disk->syncer().sync_all();
  }

  TestVolume disk{{.device_bytes = 40 * kMiB, .format = {.segment_bytes = 128 * kKiB, .seed = 1}}};
  const std::string text = std::string(kBlockBytes, 'x');
  std::vector<Spot> spots;
};

TEST_P(FullVolume, TakesOverwritesAcrossSyncsAndCrashes) {
  fill();
  Random random(2);
  for (size_t step = 0; step < 6000; ++step) {
    const Spot spot = spots[random.below(spots.size())];
    ASSERT_EQ(error_from([&] { disk.write(spot.file, spot.offset, text); }), 0) << step;
    if (step / 500 % 2 == 0) {
      disk->syncer().sync_file(spot.file);
    } else if (random.chance(0.004)) {
      disk->syncer().sync_all();
    }
    if (random.chance(0.003)) {
      disk.mount();
    }
  }
  EXPECT_GT(disk.cost().cleaned_segments, 100U);
}

INSTANTIATE_TEST_SUITE_P(Of, FullVolume,
                         testing::Values(Scatter{"TinyFiles", 1, 1}, Scatter{"SmallFiles", 9, 1},
                                         Scatter{"OneLargeFile", 100'000, 1},
                                         Scatter{"ThinLeaves", 100'000, 16},
                                         Scatter{"OneBlockALeaf", 100'000, 256},
                                         Scatter{"DeepTrees", 2, uint64_t{1} << 30}),
                         [](const auto& scatter) { return scatter.param.name; });

}  // namespace
}  // namespace tracklfs::test
