// The stored bytes of packed blocks: a compressed cluster, or one block without its last zeros.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "lfs/format/compression.hpp"
#include "lfs/format/pointer.hpp"

struct ZSTD_CCtx_s;

namespace tracklfs::lfs {

// As it lies on the disk.
struct Packed {
  Pointer::Kind kind = Pointer::Kind::kCompressed;
  std::vector<std::byte> bytes;  // whole sectors
  uint32_t checksum = 0;

  static std::shared_ptr<const Packed> of(Pointer::Kind kind, Bytes bytes);
  uint64_t sectors() const { return bytes.size() / kSectorBytes; }
};
using PackedRef = std::shared_ptr<const Packed>;

// The blocks that packed bytes hold.
struct Unpacked {
  // Those of a cluster by their places in it, and null elsewhere. A short block is the first.
  std::array<std::shared_ptr<const Block>, kClusterBlocks> blocks;
  bool is_cluster = true;

  const std::shared_ptr<const Block>& at(BlockIndex index) const {
    return blocks[is_cluster ? index.value % kClusterBlocks : 0];
  }
  Members members() const;
};
using UnpackedRef = std::shared_ptr<const Unpacked>;

// A cluster that is yet to be placed, in both its forms.
struct Cluster {
  PackedRef packed;
  UnpackedRef unpacked;
};

// The sectors of `block` up to its last byte that is not zero, and at least one.
uint64_t used_sectors(const Block& block);

// The blocks that a cluster was made of, by its header. None if that is malformed.
Members members_of_cluster(Bytes bytes);
// Of a cluster that unpacks.
Compression::Method method_of_cluster(Bytes bytes);
// Null if the bytes are malformed. Whatever they are, it makes no more than a cluster's blocks.
UnpackedRef unpack_cluster(Bytes bytes);
UnpackedRef unpack(const Packed& packed);

// A guess, at a fiftieth of the cost of trying zstd. `bytes` are at most a cluster's.
bool looks_incompressible(Bytes bytes);

// Makes clusters. It holds a codec's working memory, so keep it for many, on one thread.
class Compressor {
 public:
  // `blocks` are neighbours within one cluster's span, from `first` on. Those that are in none of
  // the clusters would gain too little. No cluster is longer than `max_sectors`, or than a block.
  std::vector<Cluster> compress(Compression setting, BlockIndex first,
                                std::span<const std::shared_ptr<const Block>> blocks,
                                uint64_t max_sectors);

 private:
  struct FreeContext {
    void operator()(ZSTD_CCtx_s* context) const;
  };

  // None unless it fits in `out`.
  std::optional<size_t> encode(Compression setting, Bytes plain, MutableBytes out);

  std::unique_ptr<ZSTD_CCtx_s, FreeContext> zstd_;
  std::vector<std::byte> plain_;
  std::vector<std::byte> packed_;
};

}  // namespace tracklfs::lfs
