#include "lfs/tables/contents.hpp"

#include <algorithm>

#include "lfs/tables/deferred_frees.hpp"
#include "lfs/tables/inode_table.hpp"

namespace tracklfs::lfs {
namespace {

std::shared_ptr<Block> block_from_inline(const Inode& inode) {
  auto block = std::make_shared<Block>();
  copy_bytes(*block, inode.contents.bytes);
  return block;
}

}  // namespace

void require_file(const Inode& inode) {
  if (!inode.is_file()) {
    fail(inode.is_directory() ? EISDIR : EINVAL);
  }
}

FoundBlock find_block(const Transaction& tx, const Inode& inode, BlockIndex index) {
  if (inode.contents.is_inline()) {
    return {index.value == 0 ? block_from_inline(inode) : nullptr};
  }
  const Pointer pointer = TreeReader(tx, inode.contents).find(index);
  return {tx.find(pointer), pointer, tx.locate(pointer)};
}

BlockRef load_block(const Transaction& tx, const Inode& inode, BlockIndex index) {
  const FoundBlock found = find_block(tx, inode, index);
  if (found.pointer.is_packed()) {
    return tx.read_packed(found.pointer, index);
  }
  if (!found.block && found.pointer.has_contents()) {
    tx.read(found.pointer, content_of(inode));  // misses, or fails
  }
  return found.block;
}

ImmediateWrite immediate_write_of(const Inode& inode, BlockIndex index, const Block& block) {
  static constexpr size_t kStride = 32;
  const WideRoot& root = inode.contents;
  const size_t least = index.value == 0 && !root.is_inline() ? root.bytes.size() + kStride : 0;
  size_t length = block.size();
  while (length > least && all_zero(Bytes(block).subspan(length - kStride, kStride))) {
    length -= kStride;
  }
  return {index, std::string(as_text(Bytes(block).first(length)))};
}

TreeWriter ContentsWriter::tree() {
  TreeWriter writer(tx_, {inode_.contents, content_of(inode_)});
  if (inode_.contents.is_inline()) {
    std::shared_ptr<Block> first = block_from_inline(inode_);
    inode_.contents = {};
    writer.put({0}, std::move(first));
  }
  return writer;
}

void ContentsWriter::put(BlockIndex index, std::shared_ptr<Block> block) {
  const Bytes used = Bytes(*block).first(std::min<uint64_t>(inode_.size, kBlockBytes));
  if (index.value != 0 || !put_inline(used)) {
    tree().put(index, std::move(block));
  }
}

void ContentsWriter::put_cluster(BlockIndex any, const Cluster& cluster, bool as_it_is) {
  const auto shared = as_it_is ? std::make_shared<const Cluster>(cluster) : nullptr;
  for_each_member(any, cluster.unpacked->members(), [&](BlockIndex index) {
    tree().put(index, std::make_shared<Block>(*cluster.unpacked->at(index)), shared);
  });
}

bool ContentsWriter::put_inline(Bytes bytes) {
  WideRoot& root = inode_.contents;
  if (bytes.size() > root.bytes.size() || !(root.is_inline() || all_zero(root.bytes))) {
    return false;
  }
  root = {.level = kInlineLevel};
  copy_bytes(root.bytes, bytes);
  return true;
}

void ContentsWriter::patch(uint64_t offset, Bytes bytes) {
  if (WideRoot& root = inode_.contents;
      root.is_inline() && offset + bytes.size() <= root.bytes.size()) {
    copy_bytes(std::span(root.bytes).subspan(offset), bytes);  // however long the file has become
    return;
  }
  const BlockRef old = load_block(tx_, inode_, block_at(offset));
  auto block = old ? std::make_shared<Block>(*old) : std::make_shared<Block>();
  copy_bytes(MutableBytes(*block).subspan(offset % kBlockBytes), bytes);
  put(block_at(offset), std::move(block));
}

void ContentsWriter::set(BlockIndex index, const Pointer& pointer) {
  tree().set(index, pointer);
}

void ContentsWriter::reserve(BlockIndex first, BlockIndex end) {
  tree().reserve(first, end);
}

void ContentsWriter::zero_part(uint64_t offset, uint64_t end) {
  static constexpr Block kZeros{};
  // A block that is only unreadable gives EIO: skipping it would leave bytes that may come back.
  if (offset >= std::min<uint64_t>(end, inode_.size) ||
      find_block(tx_, inode_, block_at(offset)).pointer.is_lost()) {
    return;
  }
  const BlockRef old = load_block(tx_, inode_, block_at(offset));
  if (old && !all_zero(Bytes(*old).subspan(offset % kBlockBytes, end - offset))) {
    patch(offset, Bytes(kZeros).first(end - offset));
  }
}

void ContentsWriter::punch(uint64_t offset, uint64_t end) {
  if (WideRoot& root = inode_.contents; root.is_inline()) {
    const uint64_t first = std::min(offset, root.bytes.size());
    zero_bytes(std::span(root.bytes).subspan(first, std::min(end, root.bytes.size()) - first));
    // Zeros that remain stay data: they may be a write that the journal has yet to carry.
    if (offset == 0 && end >= root.bytes.size()) {
      root = {};
    }
    return;
  }
  const uint64_t whole_first = round_up(offset, kBlockBytes);
  const uint64_t whole_end = round_down(end, kBlockBytes);
  zero_part(offset, std::min(whole_first, end));
  zero_part(std::max(whole_first, whole_end), end);
  DeferredFrees(tx_).erase(tree(), block_at(whole_first), block_at(whole_end));
}

// Reservations beyond the end go too, unless the file grows.
void ContentsWriter::resize(uint64_t size) {
  if (size <= inode_.size) {
    punch(size, round_down(UINT64_MAX, kBlockBytes));
  }
  inode_.size = size;
}

}  // namespace tracklfs::lfs
