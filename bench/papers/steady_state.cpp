#include "papers/steady_state.hpp"

#include <atomic>
#include <future>
#include <thread>

#include "base/random.hpp"
#include "lfs/volume.hpp"

namespace tracklfs::papers {
namespace {

cleaner::WriteCost steady_cost(const SteadyRun& run) {
  static constexpr uint64_t kBlocksPerHotBlock = 10;
  Testbed testbed(run.testbed);
  const InodeNumber file = testbed.create(lfs::kRootInode, "file", S_IFREG);
  const uint64_t blocks = testbed.fill(file, run.utilisation) / kBlockBytes;
  const uint64_t groups = blocks / kBlocksPerHotBlock;
  Random random(run.testbed.seed);
  const auto next_block = [&] {
    if (run.overwrites == Overwrites::kUniform) {
      return random.below(blocks);
    }
    const uint64_t hot = random.below(groups) * kBlocksPerHotBlock;
    return random.chance(0.9) ? hot : hot + random.between(1, kBlocksPerHotBlock - 1);
  };
  const auto overwrite = [&](uint64_t passes) {
    for (uint64_t count = 0; count < passes * blocks; ++count) {
      testbed.write(file, next_block() * kBlockBytes, kBlockBytes);
    }
    return testbed.cost();
  };
  // Cold blocks are slow to find their own segments.
  const bool uniform = run.overwrites == Overwrites::kUniform;
  const lfs::CostTotals settled = overwrite(uniform ? 2 : 5);
  return cleaner::write_cost_of(cleaner::cost_between(settled, overwrite(uniform ? 1 : 2)));
}

}  // namespace

TestbedOptions atlas_testbed(uint64_t volume_bytes) {
  return {
      .model = "atlas10k2+nocache", .size_bytes = volume_bytes, .cache_bytes = volume_bytes / 50};
}

std::vector<cleaner::WriteCost> steady_costs(std::span<const SteadyRun> runs) {
  std::vector<cleaner::WriteCost> costs(runs.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t index = next++; index < runs.size(); index = next++) {
      costs[index] = steady_cost(runs[index]);
    }
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min<size_t>(std::thread::hardware_concurrency(), runs.size())) {
    helpers.push_back(std::async(std::launch::async, work));
  }
  work();
  for (std::future<void>& helper : helpers) {
    helper.get();
  }
  return costs;
}

cleaner::WriteCost rotating_files_cost(const TestbedOptions& options, double fullness) {
  Testbed testbed(options);
  lfs::Volume& volume = testbed.volume();
  const auto is_too_full = [&] {
    const lfs::SpaceUsage space = volume.space();
    return 1 - ratio(space.available_blocks, space.total_blocks) > fullness;
  };
  Random random(options.seed);
  uint64_t oldest = 0;
  uint64_t newest = 0;
  const auto write_files = [&](uint64_t bytes) {
    for (uint64_t written = 0; written < bytes;) {
      const uint64_t size = random.between(64 * kKiB, 2 * kMiB);
      testbed.write(testbed.create(lfs::kRootInode, std::to_string(newest++), S_IFREG), 0, size);
      written += size;
      while (is_too_full()) {
        volume.names().unlink(lfs::kRootInode, std::to_string(oldest++));
        testbed.keep_up();
      }
    }
    return testbed.cost();
  };
  const lfs::CostTotals settled = write_files(3 * options.size_bytes);
  return cleaner::write_cost_of(
      cleaner::cost_between(settled, write_files(2 * options.size_bytes)));
}

}  // namespace tracklfs::papers
