// The part of Files that stores a file's data anew, under its present setting for compression.
#include <algorithm>

#include "lfs/ops/files.hpp"
#include "lfs/tables/inode_table.hpp"

namespace tracklfs::lfs {
namespace {

constexpr uint64_t kBlocksRewrittenAtOnce = 256;
// Others may move or overwrite the blocks while they are being read.
constexpr unsigned kTriesToRewrite = 3;

std::vector<Pointer> pointers_in(const Transaction& tx, const Inode& inode, BlockRange range) {
  const TreeReader tree(tx, inode.contents);
  std::vector<Pointer> pointers;
  for (BlockIndex index = range.first; index < range.end; ++index) {
    pointers.push_back(tree.find(index));
  }
  return pointers;
}

// Rewriting blocks that would be stored as they are now would only part them from the snapshots.
void drop_plain_noise(std::span<Pointer> pointers, Bytes bytes) {
  for (size_t first = 0; first < pointers.size(); first += kClusterBlocks) {
    const auto group =
        pointers.subspan(first, std::min<size_t>(kClusterBlocks, pointers.size() - first));
    const Bytes part = bytes.subspan(first * kBlockBytes, group.size() * kBlockBytes);
    if (std::ranges::none_of(group, &Pointer::is_packed) && !all_zero(part.last(kSectorBytes)) &&
        looks_incompressible(part)) {
      std::ranges::fill(group, Pointer{});
    }
  }
}

}  // namespace

void Files::rewrite(InodeNumber number, uint64_t offset, uint64_t length) {
  const uint64_t last = offset + std::min(length, UINT64_MAX - offset);
  for (BlockIndex from = cluster_start(block_at(offset));;) {
    const BlockRange range = parts_.store.transact([&](const Transaction& tx) {
      const Inode& inode = InodeReader(tx).get(number);
      require_file(inode);
      const BlockIndex end{std::min(round_up(divide_up(last, kBlockBytes), kClusterBlocks),
                                    divide_up(inode.size, kBlockBytes))};
      const BlockIndex next = TreeReader(tx, inode.contents).next_present(from).value_or(end);
      const BlockIndex first = next < end ? cluster_start(next) : end;
      return BlockRange{first, std::min(first + kBlocksRewrittenAtOnce, end)};
    });
    if (range.end <= std::max(range.first, from)) {
      return;
    }
    for (unsigned tries = 0; tries < kTriesToRewrite && !try_to_rewrite(number, range); ++tries) {
    }
    from = range.end;
  }
}

// Nothing is journalled, and nothing counts as unsynced: the contents stay, and so does the old
// copy until a checkpoint holds the new.
bool Files::try_to_rewrite(InodeNumber number, BlockRange range) {
  FileId file;
  bool compresses = false;
  std::vector<Pointer> pointers = parts_.store.transact([&](const Transaction& tx) {
    const Inode& inode = InodeReader(tx).get(number);
    file = {number, inode.incarnation};
    compresses = parts_.placer.compression_of(tx, inode).is_on();
    return pointers_in(tx, inode, range);
  });
  const auto is_wanted = [&](const Pointer& pointer) {
    return compresses ? pointer.is_stored() : pointer.is_packed();
  };
  if (std::ranges::none_of(pointers, is_wanted)) {
    return true;
  }
  std::vector<std::byte> bytes(pointers.size() * kBlockBytes);
  read(number, byte_offset(range.first), bytes, Access::kUnnoticed);
  drop_plain_noise(pointers, bytes);
  std::vector<std::shared_ptr<Block>> blocks(pointers.size());
  for (size_t slot = 0; slot < pointers.size(); ++slot) {
    if (is_wanted(pointers[slot])) {
      blocks[slot] =
          std::make_shared<Block>(view_as<Block>(Bytes(bytes).subspan(slot * kBlockBytes)));
    }
  }

  bool whole = true;
  const auto change = [&](Transaction& tx) {
    Inode& inode = InodeTable(tx).edit(file);
    const std::vector<Pointer> present = pointers_in(tx, inode, range);
    whole = true;
    for (size_t slot = 0; slot < blocks.size(); ++slot) {
      if (blocks[slot] && present[slot] == pointers[slot]) {
        TreeWriter(tx, {inode.contents, Content::kData}).put(range.first + slot, blocks[slot]);
      } else if (blocks[slot] && is_wanted(present[slot])) {
        whole = false;
      }
    }
  };
  if (std::ranges::any_of(pointers, is_wanted)) {
    mutator_.run(Mutator::Admission::kBulk, change, [](Irreversible&) {});
  }
  return whole;
}

}  // namespace tracklfs::lfs
