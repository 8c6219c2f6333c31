#include "lfs/tables/run_lists.hpp"

#include <algorithm>

#include "lfs/store/tree.hpp"

namespace tracklfs::lfs {
namespace {

constexpr BlockIndex kFirstOlderBlock = held_list_of(kMaxSnapshots);

RunListBlock& edit_run_list(Transaction& tx, BlockIndex index) {
  return edit_as<RunListBlock>(TreeWriter(tx, tx.state().run_lists).edit(index));
}

bool continues(const BlockRun& last, const BlockRun& next) {
  return last.name(last.blocks) == next.name(0) && last.stored_sectors == next.stored_sectors &&
         last.twinned == next.twinned && last.blocks + next.blocks <= UINT8_MAX;
}

}  // namespace

const RunListBlock* read_run_list(const Transaction& tx, BlockIndex index) {
  const Block* block = TreeReader(tx, tx.state().run_lists).read(index);
  if (block == nullptr && index < kFirstOlderBlock) {
    return nullptr;
  }
  const auto* list = block != nullptr ? &view_as<RunListBlock>(*block) : nullptr;
  if (list == nullptr || list->count == 0 || list->count > list->runs.size() ||
      (list->older != 0 && list->older < kFirstOlderBlock.value)) {
    fail(EIO, "a snapshot's list of blocks is malformed");
  }
  return list;
}

void push_run(Transaction& tx, RunListId list, const BlockRun& run) {
  read_run_list(tx, list);
  RunListBlock& newest = edit_run_list(tx, list);
  if (newest.count > 0 && continues(newest.runs[newest.count - 1], run)) {
    tx.change(newest.runs[newest.count - 1]).blocks += run.blocks;
    return;
  }
  if (newest.count == newest.runs.size()) {
    const BlockIndex older = TreeReader(tx, tx.state().run_lists).next_hole(kFirstOlderBlock);
    tx.change(edit_run_list(tx, older)) = newest;
    tx.change(newest) = {.older = older.value};
  }
  tx.change(newest.runs[tx.change(newest.count)++]) = run;
}

std::optional<BlockRun> pop_run(Transaction& tx, RunListId list, uint8_t most) {
  if (read_run_list(tx, list) == nullptr) {
    return std::nullopt;
  }
  RunListBlock& newest = edit_run_list(tx, list);
  BlockRun& last = tx.change(newest.runs[newest.count - 1]);
  BlockRun taken = last;
  taken.blocks = std::min<uint8_t>(last.blocks, most);
  last.blocks -= taken.blocks;
  taken.address = last.name(last.blocks).address.value;
  if (last.blocks == 0) {
    last = {};
    --tx.change(newest.count);
  }
  if (newest.count == 0) {
    const BlockIndex older{newest.older};
    if (older.value != 0) {
      tx.change(newest) = *read_run_list(tx, older);
    }
    TreeWriter(tx, tx.state().run_lists).erase(older.value != 0 ? older : list);
  }
  return taken;
}

}  // namespace tracklfs::lfs
