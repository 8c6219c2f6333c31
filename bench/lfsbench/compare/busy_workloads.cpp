// Commits beside other work on the same disk.
#include <algorithm>
#include <thread>

#include "base/random.hpp"
#include "lfsbench/compare/bench_file.hpp"
#include "lfsbench/compare/neighbour.hpp"
#include "lfsbench/compare/workloads.hpp"

namespace tracklfs::bench {
namespace {

constexpr Duration kLongestGap = std::chrono::milliseconds(100);

// The neighbour runs alone, then beside commits that come back to back, then beside spaced ones.
// It ends alone again, since a log moves on to slower tracks meanwhile.
Score commit_beside(const Trial& trial, Neighbour& neighbour) {
  const Duration time = trial.settings().time;
  AppendedLog log(trial.at("log"), trial.drive().size_bytes() / 16);
  const auto append = [&](uint64_t) { log.append_durably(); };

  // It first has to fill the caches that take its writes, and the last commit has to be forgotten.
  const auto speed_alone = [&] {
    std::this_thread::sleep_for(std::min<Duration>(time, std::chrono::milliseconds(1200)));
    return neighbour.speed_during([&] { std::this_thread::sleep_for(time / 3); });
  };
  const double before = speed_alone();
  const Stopwatch first;
  log.append_durably();
  const Duration first_commit = first.elapsed();
  Score dense;
  Score spaced;
  const double beside_dense =
      neighbour.speed_during([&] { dense = repeat_operation(time, {}, append); });
  const double beside_spaced =
      neighbour.speed_during([&] { spaced = repeat_operation(time, kLongestGap, append); });
  const double alone = (before + speed_alone()) / 2;
  neighbour.stop();

  return {dense.value,
          spaced.latencies,
          {{"neighbour_mib_per_second", "alone MiB/s", alone},
           {"neighbour_keeps_percent", "keeps %", 100 * ratio(beside_dense, alone)},
           {"neighbour_keeps_percent_spaced", "spaced %", 100 * ratio(beside_spaced, alone)},
           {"first_commit_ms", "first ms", to_milliseconds(first_commit)}}};
}

// Returns its path. Nothing of it is cached.
std::string write_far_file(Trial& trial) {
  fill_near_half(trial);
  write_bulk_file(trial.at("far"), neighbour_bytes(trial));
  trial.remount();
  return trial.at("far");
}

Score commit_beside_readers(Trial& trial) {
  const std::string path = write_far_file(trial);
  Neighbour readers(4, [&](Neighbour& self, size_t number) {
    const BenchFile file(path, O_RDONLY);
    file.expect_random_reads();
    for (Random random(number + 1); self.goes_on(); self.count(kBlockBytes)) {
      const uint64_t offset = round_down(random.below(neighbour_bytes(trial)), kBlockBytes);
      file.read(offset, kBlockBytes);
      file.drop_cached(offset, kBlockBytes);
    }
  });
  return commit_beside(trial, readers);
}

Score commit_beside_backup(Trial& trial) {
  const std::string path = write_far_file(trial);
  Neighbour backup(1, [&](Neighbour& self, size_t) {
    const BenchFile file(path, O_RDONLY);
    for (uint64_t offset = 0; self.goes_on(); self.count(kMiB)) {
      file.read(offset, kMiB);
      offset = (offset + kMiB) % neighbour_bytes(trial);
      if (offset == 0) {
        file.drop_cached(0, neighbour_bytes(trial));
      }
    }
  });
  return commit_beside(trial, backup);
}

// The copy keeps no more than this ahead of the disk, or it would measure the page cache.
constexpr uint64_t kCopyLeadBytes = 16 * kMiB;

Score commit_beside_copy(const Trial& trial) {
  fill_near_half(trial);
  Neighbour copy(1, [&](Neighbour& self, size_t) {
    const uint64_t size = neighbour_bytes(trial);
    const BenchFile file(trial.at("copy"));
    const uint64_t lead = round_down(std::min(kCopyLeadBytes, size / 2), kMiB);
    for (uint64_t offset = 0; self.goes_on(); self.count(kMiB)) {
      file.write(offset, kMiB);
      file.start_write_back(offset, kMiB);
      file.await_write_back((offset + size - lead) % size, kMiB);
      offset = (offset + kMiB) % size;
    }
  });
  return commit_beside(trial, copy);
}

}  // namespace

std::vector<CompareWorkload> busy_workloads() {
  const auto beside = [](const char* name, const char* neighbour,
                         const std::function<Score(Trial&)>& run) {
    return CompareWorkload{
        .name = name,
        .purpose = fmt::format("appends with fdatasync beside {}", neighbour),
        .unit = "commits/s",
        .run = run,
        .legend =
            "The rate, and what the neighbour keeps of its speed alone, are with commits back to\n"
            "back. The percentiles and \"spaced\" are with commits 0 to 100 ms apart."};
  };
  return {beside("beside-readers", "four random readers", commit_beside_readers),
          beside("beside-backup", "a sequential backup", commit_beside_backup),
          beside("beside-copy", "a bulk copy onto the disk", commit_beside_copy)};
}

}  // namespace tracklfs::bench
