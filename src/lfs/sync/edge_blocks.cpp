#include "lfs/sync/edge_blocks.hpp"

#include <algorithm>
#include <set>

#include "lfs/tables/contents.hpp"
#include "lfs/tables/inode_table.hpp"

namespace tracklfs::lfs {
namespace {

struct ZeroedRange {
  FileId file;
  uint64_t offset = 0;
  uint64_t end = 0;
};

std::optional<ZeroedRange> range_zeroed_by(const Operation& operation) {
  if (const auto* change = std::get_if<ChangeRecord>(&operation);
      change != nullptr && change->change.size) {
    return ZeroedRange{change->file, *change->change.size, round_down(UINT64_MAX, kBlockBytes)};
  }
  if (const auto* range = std::get_if<RangeRecord>(&operation); range != nullptr && range->zero) {
    return ZeroedRange{range->file, range->offset, range->offset + range->length};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Record> edge_blocks_of(const Transaction& tx, const Record& record) {
  const std::optional<ZeroedRange> zeroed = range_zeroed_by(record.operation);
  if (!zeroed) {
    return std::nullopt;
  }
  const Inode& inode = InodeReader(tx).get(zeroed->file);
  if (!inode.is_file() || zeroed->offset >= std::min<uint64_t>(zeroed->end, inode.size)) {
    return std::nullopt;
  }
  std::set<BlockIndex> edges;
  for (const uint64_t edge : {zeroed->offset, zeroed->end}) {
    if (edge % kBlockBytes != 0 && round_down(edge, kBlockBytes) < inode.size) {
      edges.insert(block_at(edge));
    }
  }
  DataRecord data{zeroed->file, 0, inode.mtime.value()};
  for (const BlockIndex index : edges) {
    if (find_block(tx, inode, index).pointer.is_lost()) {
      continue;
    }
    if (const BlockRef block = load_block(tx, inode, index)) {
      data.immediate.push_back(immediate_write_of(inode, index, *block));
      data.size = std::min<uint64_t>(inode.size, byte_offset(index + 1));
    }
  }
  if (data.immediate.empty()) {
    return std::nullopt;
  }
  return Record{inode.ctime.value(), std::move(data)};
}

}  // namespace tracklfs::lfs
