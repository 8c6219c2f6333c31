// Workloads of large files.
#include "base/random.hpp"
#include "lfsbench/compare/bench_file.hpp"
#include "lfsbench/compare/raw_limits.hpp"
#include "lfsbench/compare/workloads.hpp"

namespace tracklfs::bench {
namespace {

uint64_t bulk_bytes_on(const CompareSettings& settings, uint64_t device_bytes) {
  return round_up(std::min(settings.scaled(kGiB), device_bytes / 2), 2 * kMiB);
}

Score mebibytes_a_second(uint64_t bytes, const Stopwatch& stopwatch) {
  return {ratio(bytes, kMiB) / stopwatch.seconds()};
}

Score write_sequentially(const Trial& trial) {
  const Stopwatch stopwatch;
  write_bulk_file(trial.at("bulk"), bulk_bytes(trial));
  return mebibytes_a_second(bulk_bytes(trial), stopwatch);
}

Score read_from_cold(Trial& trial) {
  write_bulk_file(trial.at("bulk"), bulk_bytes(trial));
  trial.remount();
  const Stopwatch stopwatch;
  BenchFile(trial.at("bulk"), O_RDONLY).read(0, bulk_bytes(trial));
  return mebibytes_a_second(bulk_bytes(trial), stopwatch);
}

Score read_files_at_once(Trial& trial, size_t files) {
  constexpr uint64_t kPieceBytes = 64 * kKiB;
  const uint64_t each = bulk_bytes(trial) / files;
  for (size_t file = 0; file < files; ++file) {
    write_bulk_file(trial.at(std::to_string(file)), each);
  }
  trial.remount();
  const Stopwatch stopwatch;
  run_on_threads(files, [&](size_t reader) {
    const BenchFile file(trial.at(std::to_string(reader)), O_RDONLY);
    for (uint64_t offset = 0; offset < each; offset += kPieceBytes) {
      file.read(offset, kPieceBytes);
    }
  });
  return mebibytes_a_second(files * each, stopwatch);
}

Score scan_overwritten_file(Trial& trial) {
  const uint64_t size = bulk_bytes(trial) / 4;
  const auto scan_from_cold = [&] {
    trial.remount();
    const Stopwatch stopwatch;
    BenchFile(trial.at("bulk"), O_RDONLY).read(0, size);
    return stopwatch.seconds();
  };
  write_bulk_file(trial.at("bulk"), size);
  const double fresh = scan_from_cold();
  {
    const BenchFile file(trial.at("bulk"));
    Random random(1);
    for (uint64_t written = 0; written < size / 10; written += kBlockBytes) {
      file.write(round_down(random.below(size), kBlockBytes), kBlockBytes);
    }
    file.sync_data();
  }
  const double scattered = scan_from_cold();
  return {.value = scattered, .figures = {{"times_fresh", "times fresh", scattered / fresh}}};
}

Score overwrite_scattered_blocks(Trial& trial) {
  const uint64_t size = bulk_bytes(trial) / 2;
  const uint64_t batch_bytes = size / 32;  // so few of a batch's blocks are neighbours
  write_bulk_file(trial.at("bulk"), size);
  const BenchFile file(trial.at("bulk"));
  Random random(1);
  uint64_t written = 0;
  const Stopwatch stopwatch;
  while (stopwatch.within(trial.settings().time)) {
    for (const uint64_t end = written + batch_bytes; written < end; written += kBlockBytes) {
      file.write(round_down(random.below(size), kBlockBytes), kBlockBytes);
    }
    file.sync_data();
  }
  return mebibytes_a_second(written, stopwatch);
}

}  // namespace

uint64_t bulk_bytes(const Trial& trial) {
  return bulk_bytes_on(trial.settings(), trial.drive().size_bytes());
}

RawLimit raw_streaming(device::IoRequest::Kind kind) {
  return [kind](device::BlockDevice& device, const CompareSettings& settings) {
    return raw_stream(device, kind, bulk_bytes_on(settings, device.info().size_bytes));
  };
}

std::vector<CompareWorkload> bulk_workloads() {
  return {
      {"write", "writing one large file, with fsync", "MiB/s", write_sequentially,
       raw_streaming(device::IoRequest::Kind::kWrite)},
      {"read", "reading one large file with cold caches", "MiB/s", read_from_cold,
       raw_streaming(device::IoRequest::Kind::kRead)},
      {"readers", "two readers of two large files with cold caches", "MiB/s",
       [](Trial& trial) { return read_files_at_once(trial, 2); }},
      {"sixteen-readers", "sixteen readers of sixteen files with cold caches", "MiB/s",
       [](Trial& trial) { return read_files_at_once(trial, 16); }},
      {"scattered-scan", "reading a file after a tenth was overwritten at random", "s",
       scan_overwritten_file},
      {"scatter", "random 4 KiB overwrites, synced in batches", "MiB/s",
       overwrite_scattered_blocks},
  };
}

}  // namespace tracklfs::bench
