// Data on its way from write() into whole segments, and back.
#include <benchmark/benchmark.h>

#include "bench_volume.hpp"

namespace tracklfs::bench {
namespace {

constexpr uint64_t kSegmentsFileBytes = 256 * kMiB;

void write_in_order(BenchVolume& bench, InodeNumber file, Bytes data) {
  for (uint64_t offset = 0; offset < kSegmentsFileBytes; offset += data.size()) {
    bench.volume.files().write(file, offset, data);
  }
  bench.volume.checkpoint(lfs::CheckpointReason::kRequest);
}

void segment_building(benchmark::State& state) {
  BenchVolume bench;
  const InodeNumber file = bench.create("file");
  const std::vector<std::byte> data = random_bytes(state.range());
  // The device's memory is touched for the first time here.
  write_in_order(bench, file, data);
  write_in_order(bench, file, data);
  while (state.KeepRunning()) {
    write_in_order(bench, file, data);
  }
  state.SetBytesProcessed(state.iterations() * static_cast<int64_t>(kSegmentsFileBytes));
}
BENCHMARK(segment_building)
    ->ArgName("write_bytes")
    ->Arg(kBlockBytes)
    ->Arg(kMiB)
    ->Unit(benchmark::kMillisecond);

void segment_reading(benchmark::State& state) {
  BenchVolume bench;
  const InodeNumber file = bench.create("file");
  std::vector<std::byte> data = random_bytes(kMiB);
  write_in_order(bench, file, data);
  bench.volume.close();
  while (state.KeepRunning()) {
    lfs::Volume cold(bench.device, bench.clock, {.read_only = true});
    for (uint64_t offset = 0; offset < kSegmentsFileBytes; offset += data.size()) {
      cold.files().read(file, offset, data);
    }
  }
  state.SetBytesProcessed(state.iterations() * static_cast<int64_t>(kSegmentsFileBytes));
}
BENCHMARK(segment_reading)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace tracklfs::bench
