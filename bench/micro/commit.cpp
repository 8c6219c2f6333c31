// A write and its fsync, with the checkpoints that a filling journal brings.
#include <benchmark/benchmark.h>

#include "bench_volume.hpp"

namespace tracklfs::bench {
namespace {

void commit(benchmark::State& state) {
  constexpr uint64_t kLogBytes = 64 * kMiB;
  BenchVolume bench;
  const InodeNumber file = bench.create("log");
  const std::vector<std::byte> data = random_bytes(state.range());
  for (uint64_t offset = 0; state.KeepRunning(); offset += data.size()) {
    bench.volume.files().write(file, offset % kLogBytes, data);
    bench.volume.syncer().sync_file(file);
  }
}
BENCHMARK(commit)->ArgName("bytes")->Arg(100)->Arg(kBlockBytes)->Arg(64 * kKiB)->Arg(kMiB);

void commit_with_nothing_to_write(benchmark::State& state) {
  BenchVolume bench;
  const InodeNumber file = bench.create("log");
  while (state.KeepRunning()) {
    bench.volume.syncer().sync_file(file);
  }
}
BENCHMARK(commit_with_nothing_to_write);

}  // namespace
}  // namespace tracklfs::bench
