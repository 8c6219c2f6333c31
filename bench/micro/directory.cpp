// Operations on one directory, at several sizes.
#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include "bench_volume.hpp"

namespace tracklfs::bench {
namespace {

std::string numbered_name(uint64_t number) {
  return fmt::format("file{}", number);
}

void fill_root(BenchVolume& bench, uint64_t files) {
  for (uint64_t number = 0; number < files; ++number) {
    bench.volume.inodes().forget(bench.create(numbered_name(number)), 1);
  }
}

// Filling takes long, so each benchmark runs once, for a set number of operations.
void directory_sizes(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgName("files")->Arg(1000)->Arg(100'000)->Arg(1'000'000)->Iterations(200'000);
}

void directory_lookup(benchmark::State& state) {
  BenchVolume bench(4 * kGiB);
  fill_root(bench, state.range());
  for (uint64_t number = 0; state.KeepRunning(); ++number) {
    const auto found =
        bench.volume.names().lookup(lfs::kRootInode, numbered_name(number % state.range()));
    bench.volume.inodes().forget(found.value().inode, 1);
  }
}
BENCHMARK(directory_lookup)->Apply(directory_sizes);

// The newest file comes, and the oldest goes.
void directory_create_and_unlink(benchmark::State& state) {
  BenchVolume bench(4 * kGiB);
  fill_root(bench, state.range());
  for (uint64_t oldest = 0; state.KeepRunning(); ++oldest) {
    bench.volume.inodes().forget(bench.create(numbered_name(oldest + state.range())), 1);
    bench.volume.names().unlink(lfs::kRootInode, numbered_name(oldest));
  }
}
BENCHMARK(directory_create_and_unlink)->Apply(directory_sizes);

void directory_list(benchmark::State& state) {
  constexpr int kEntriesAtOnce = 100;
  BenchVolume bench(4 * kGiB);
  fill_root(bench, state.range());
  uint64_t cookie = 0;
  while (state.KeepRunningBatch(kEntriesAtOnce)) {
    const auto entries = bench.volume.names().list(lfs::kRootInode, cookie, kEntriesAtOnce);
    cookie = entries.size() < kEntriesAtOnce ? 0 : entries.back().cookie;
  }
}
BENCHMARK(directory_list)->Apply(directory_sizes);

}  // namespace
}  // namespace tracklfs::bench
