// What tracks save on a drive without zero-latency access, once they are sent in parts.
#include "papers/one_revolution.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <numeric>

#include "base/random.hpp"
#include "lfs/volume.hpp"
#include "papers/experiments.hpp"

namespace tracklfs::papers {

CleaningResult run_cleaning(const CleaningRun& run) {
  Testbed testbed(run.testbed);
  const InodeNumber file = testbed.create(lfs::kRootInode, "file", S_IFREG);
  const InodeNumber synced = testbed.create(lfs::kRootInode, "synced", S_IFREG);
  const uint64_t blocks = testbed.fill(file, run.utilisation) / kBlockBytes;
  Random random(run.testbed.seed);
  const auto overwrite = [&] {
    for (uint64_t count = 0; ratio(count, blocks) < run.passes; ++count) {
      testbed.write(file, random.below(blocks) * kBlockBytes, kBlockBytes);
    }
  };
  std::vector<Duration> fsyncs;
  const auto write_and_sync = [&] {
    testbed.volume().files().write(synced, 0, lfs::Block{});
    const TimePoint began = testbed.now();
    testbed.volume().syncer().sync_file(synced);
    fsyncs.push_back(testbed.now() - began);
  };
  const auto pass = [&] {
    run.fsync_interval ? testbed.clock().run_beside(overwrite, *run.fsync_interval, write_and_sync)
                       : overwrite();
    return testbed.cost();
  };

  const lfs::CostTotals settled = pass();
  const TimePoint began = testbed.now();
  fsyncs.clear();
  const lfs::CostTotals totals = cleaner::cost_between(settled, pass());
  CleaningResult result{
      cleaner::write_cost_of(totals),
      to_seconds(Duration(totals.busy_nanoseconds.value())) / to_seconds(testbed.now() - began)};
  if (!fsyncs.empty()) {
    std::ranges::sort(fsyncs);
    result.fsync_mean = std::reduce(fsyncs.begin(), fsyncs.end()) / std::ssize(fsyncs);
    result.fsync_p99 = fsyncs[fsyncs.size() * 99 / 100];
  }
  return result;
}

Findings measure_one_revolution(uint64_t volume_bytes) {
  // Between the sizes of the X300's outer tracks, so that they cross boundaries at every place.
  static constexpr uint64_t kUnalignedBytes = 1964 * kKiB;
  Findings findings;
  const auto report = [&](const std::string& name, double value, const char* unit) {
    findings.figures.push_back({name, {}, value, unit});
  };
  for (const auto& [name, model] :
       {std::pair<std::string, std::string>("cache", "x300"), {"nocache", "x300+nocache"}}) {
    const CleaningRun run{{model, volume_bytes, lfs::VolumeOptions{}.cache_bytes}, 0.8, 0.25};
    CleaningRun unaligned_run = run;
    unaligned_run.testbed.segment_bytes = kUnalignedBytes;
    CleaningRun synced_run = run;
    synced_run.fsync_interval = std::chrono::milliseconds(100);

    const cleaner::WriteCost tracks = run_cleaning(run).cost;
    const cleaner::WriteCost unaligned = run_cleaning(unaligned_run).cost;
    const CleaningResult synced = run_cleaning(synced_run);
    report(name + "-inefficiency", tracks.transfer_inefficiency, "times");
    report(name + "-unaligned-inefficiency", unaligned.transfer_inefficiency, "times");
    report(name + "-overall-cost", tracks.overall_write_cost, "times");
    report(name + "-unaligned-overall-cost", unaligned.overall_write_cost, "times");
    report(name + "-saving", percent_less(tracks.overall_write_cost, unaligned.overall_write_cost),
           "%");
    report(name + "-synced-inefficiency", synced.cost.transfer_inefficiency, "times");
    report(name + "-fsync-mean", to_milliseconds(synced.fsync_mean), "ms");
    report(name + "-fsync-p99", to_milliseconds(synced.fsync_p99), "ms");
  }
  return findings;
}

}  // namespace tracklfs::papers
