// A file's radix tree, at several depths.
#include <benchmark/benchmark.h>

#include "bench_volume.hpp"
#include "lfs/store/tree.hpp"
#include "lfs/tables/inode_table.hpp"

namespace tracklfs::bench {
namespace {

// Reserving builds the whole map without any data.
InodeNumber create_mapped_file(BenchVolume& bench, uint64_t blocks) {
  const InodeNumber file = bench.create("file");
  bench.volume.files().reserve(file, 0, blocks * kBlockBytes, false);
  return file;
}

void block_map_find(benchmark::State& state) {
  constexpr int kFindsInATransaction = 256;
  BenchVolume bench(64 * kGiB);
  const InodeNumber file = create_mapped_file(bench, state.range());
  bench.volume.checkpoint(lfs::CheckpointReason::kRequest);
  lfs::Store& store = parts_for_testing(bench.volume).store;
  Random random(1);
  while (state.KeepRunningBatch(kFindsInATransaction)) {
    store.transact([&](const lfs::Transaction& tx) {
      const lfs::TreeReader tree(tx, lfs::InodeReader(tx).get(file).contents);
      for (int count = 0; count < kFindsInATransaction; ++count) {
        benchmark::DoNotOptimize(tree.find({random.below(state.range())}));
      }
    });
  }
}
BENCHMARK(block_map_find)->ArgName("blocks")->Arg(8)->Arg(1 << 10)->Arg(1 << 21);

void block_map_set(benchmark::State& state) {
  BenchVolume bench(64 * kGiB);
  const InodeNumber file = create_mapped_file(bench, state.range());
  lfs::Store& store = parts_for_testing(bench.volume).store;
  Random random(1);
  while (state.KeepRunning()) {
    store.transact([&](lfs::Transaction& tx) {
      lfs::TreeWriter(tx, {lfs::InodeTable(tx).edit(file).contents, lfs::Content::kData})
          .set({random.below(state.range())}, lfs::Pointer::reserved());
    });
  }
}
BENCHMARK(block_map_set)->ArgName("blocks")->Arg(8)->Arg(1 << 10)->Arg(1 << 21);

}  // namespace
}  // namespace tracklfs::bench
