#include <benchmark/benchmark.h>

#include "base/crc32c.hpp"
#include "bench_volume.hpp"

namespace tracklfs::bench {
namespace {

void checksum(benchmark::State& state) {
  const std::vector<std::byte> bytes = random_bytes(state.range());
  while (state.KeepRunning()) {
    benchmark::DoNotOptimize(crc32c(bytes));
  }
  state.SetBytesProcessed(state.iterations() * state.range());
}
BENCHMARK(checksum)->ArgName("bytes")->Arg(512)->Arg(kBlockBytes);

}  // namespace
}  // namespace tracklfs::bench
