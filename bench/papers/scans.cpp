// What read-ahead makes of a file that overwrites have scattered, and of many readers at once.
#include <sys/stat.h>

#include "base/random.hpp"
#include "lfs/volume.hpp"
#include "papers/array_bench.hpp"
#include "papers/experiments.hpp"
#include "papers/testbed.hpp"

namespace tracklfs::papers {
namespace {

// Overwrites that are written back in small batches lie in no order at all.
constexpr uint64_t kOverwritesInTrickle = 16;

struct Scattering {
  std::string name;
  double share;  // of the file's size, in overwrites
  uint64_t batch;
};

// Against the same file when it was fresh.
double scan_slowdown(uint64_t file_bytes, uint64_t cache_bytes, const Scattering& scattering) {
  Testbed testbed({.model = "x300", .size_bytes = 8 * file_bytes, .cache_bytes = cache_bytes});
  const InodeNumber file = testbed.create(lfs::kRootInode, "table", S_IFREG);
  const auto scan_from_cold = [&] {
    testbed.remount();
    const TimePoint began = testbed.now();
    testbed.read(file, 0, file_bytes);
    return to_seconds(testbed.now() - began);
  };
  testbed.write(file, 0, file_bytes);
  const double fresh = scan_from_cold();
  Random random(1);
  const auto overwrites = static_cast<uint64_t>(scattering.share * ratio(file_bytes, kBlockBytes));
  for (uint64_t done = 1; done <= overwrites; ++done) {
    testbed.write(file, round_down(random.below(file_bytes), kBlockBytes), kBlockBytes);
    if (done % scattering.batch == 0) {
      testbed.volume().relocator().place_data(file);
    }
  }
  return scan_from_cold() / fresh;
}

}  // namespace

Findings measure_scans(uint64_t file_bytes) {
  Findings findings;
  for (const Scattering& scattering : {Scattering{"tenth", 0.1, UINT64_MAX},
                                       Scattering{"tenth-trickled", 0.1, kOverwritesInTrickle},
                                       Scattering{"whole-trickled", 1, kOverwritesInTrickle}}) {
    for (const uint64_t cache_bytes : {128 * kMiB, 2 * kGiB}) {
      findings.figures.push_back({fmt::format("{}-cache-{}M", scattering.name, cache_bytes / kMiB),
                                  {},
                                  scan_slowdown(file_bytes, cache_bytes, scattering),
                                  "times"});
    }
  }
  ArrayBench array(Striping::kTracks);
  array.write_files(4 * file_bytes);
  for (const uint64_t readers : {32, 128, 256}) {
    findings.figures.push_back({fmt::format("array-{}-readers", readers),
                                {},
                                array.read_in_turn(readers, {.cache_bytes = 2 * kGiB}) / 1e6,
                                "MB/s"});
  }
  return findings;
}

}  // namespace tracklfs::papers
