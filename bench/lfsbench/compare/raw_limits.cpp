#include "lfsbench/compare/raw_limits.hpp"

#include <algorithm>
#include <deque>

#include "base/aligned_buffer.hpp"
#include "base/random.hpp"
#include "cli/interrupt.hpp"
#include "lfsbench/timing.hpp"

namespace tracklfs::bench {
namespace {

double commits_at_gap(device::BlockDevice& device, uint64_t gap_blocks, Duration time) {
  const uint64_t region_bytes =
      round_down(std::min(device.info().size_bytes, 64 * kMiB), kBlockBytes);
  AlignedBuffer block(kBlockBytes);
  Random(gap_blocks).fill(block.bytes());
  device.write_durably(Sector{0}, block.bytes());
  uint64_t count = 0;
  const Stopwatch stopwatch;
  while (stopwatch.within(time)) {
    const uint64_t offset = ++count * (gap_blocks + 1) * kBlockBytes % region_bytes;
    device.write_durably(sector_at(offset), block.bytes());
  }
  return ratio(count, stopwatch.seconds());
}

}  // namespace

double raw_stream(device::BlockDevice& device, device::IoRequest::Kind kind, uint64_t bytes) {
  constexpr uint64_t kQueued = 8;
  const uint64_t pieces = std::min(bytes, device.info().size_bytes) / kMiB;
  AlignedBuffer memory(kQueued * kMiB);
  Random(1).fill(memory.bytes());

  const Stopwatch stopwatch;
  std::deque<device::IoRequest> queued;
  std::optional<device::IoRequest> failed;
  for (uint64_t next = 0; true;) {
    for (; next < pieces && queued.size() < kQueued && !failed && !cli::interrupted(); ++next) {
      const MutableBytes piece = memory.bytes().subspan(next % kQueued * kMiB, kMiB);
      queued.push_back({kind, sector_at(next * kMiB), piece});
      device.submit(queued.back());
    }
    if (queued.empty()) {
      break;
    }
    device.wait(queued.front());
    if (queued.front().error != 0) {
      failed = queued.front();
    }
    queued.pop_front();
  }
  cli::fail_if_interrupted();
  if (failed) {
    device.check(*failed);
  }
  device.flush();
  return ratio(pieces, stopwatch.seconds());
}

double raw_commits(device::BlockDevice& device, Duration time) {
  constexpr uint64_t kWidestGapBlocks = 64;
  constexpr size_t kFinalists = 3;
  constexpr Duration kHeat = std::chrono::milliseconds(80);

  std::vector<std::pair<double, uint64_t>> heats;
  for (uint64_t gap = 0; gap <= kWidestGapBlocks; gap += 1 + gap / 10) {
    heats.emplace_back(commits_at_gap(device, gap, std::min(kHeat, time)), gap);
  }
  std::sort(heats.rbegin(), heats.rend());
  double best = 0;
  for (const auto& [rate, gap] : std::span(heats).first(kFinalists)) {
    best = std::max(best, commits_at_gap(device, gap, time / kFinalists));
  }
  return best;
}

}  // namespace tracklfs::bench
