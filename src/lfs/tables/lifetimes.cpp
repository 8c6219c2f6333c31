#include "lfs/tables/lifetimes.hpp"

#include "lfs/store/forwards.hpp"
#include "lfs/tables/run_lists.hpp"

namespace tracklfs::lfs {
namespace {

// Each may need another block of the forwarding table.
constexpr uint8_t kBlocksPerStep = 16;

void free_named_block(Transaction& tx, BlockName name, uint64_t sectors) {
  const std::optional<Sector> forward = ForwardReader(tx).find(name);
  if (forward) {
    push_run(tx, kStaleForwards, BlockRun::of(name, sectors, false));
  }
  if (const Sector start = forward.value_or(name.address); start != kGivenUp) {
    tx.release(Extent{start, sectors});
  }
}

}  // namespace

void hold_or_free(Transaction& tx, const BlockRun& run, Generation death) {
  const Snapshot* holder = tx.snapshots().last_before(death);
  if (holder != nullptr && holder->generation() >= run.birth) {
    push_run(tx, held_list_of(holder->slot), run);
    tx.count_as_held(run.charge());
    return;
  }
  // A damaged length could free other blocks. Its own is left for fsck.lfs to find.
  for (uint64_t block = 0; run.has_valid_length() && block < run.blocks; ++block) {
    free_named_block(tx, run.name(block), run.stored_sectors);
  }
}

bool drain_held_list(Transaction& tx, const Snapshot& deleted) {
  const std::optional<BlockRun> run = pop_run(tx, held_list_of(deleted.slot), kBlocksPerStep);
  if (!run) {
    return false;
  }
  tx.count_as_not_held(run->charge());
  if (deleted.record.state != SnapshotRecord::State::kSuperseded) {
    hold_or_free(tx, *run, deleted.generation());
  }
  return true;
}

bool has_stale_forwards(const Transaction& tx) {
  return !all_zero(tx.state().run_lists.bytes) &&
         !TreeReader(tx, tx.state().run_lists).find(kStaleForwards).is_hole();
}

void drop_stale_forwards(Transaction& tx) {
  if (const std::optional<BlockRun> run = pop_run(tx, kStaleForwards, kBlocksPerStep)) {
    for (uint64_t block = 0; block < run->blocks; ++block) {
      ForwardWriter(tx).erase(run->name(block));
    }
  }
}

}  // namespace tracklfs::lfs
