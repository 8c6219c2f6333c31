#pragma once

#include <functional>
#include <vector>

#include "lfs/check/check.hpp"
#include "lfs/parts.hpp"

namespace lfs {

// Compares blocks on the disk with their checksums, and with the summaries by which the cleaner
// finds their owners. It gathers many and reads them in the disk's order, a segment at a time.
class BlockVerifier {
 public:
  enum class Fault { kDamaged, kUnlisted };

  struct Item {
    Pointer pointer;
    Owner owner;
  };
  struct Hooks {
    std::function<std::optional<Extent>(Extent block)> segment_of;
    std::function<void(const Item&, Fault)> found;
    std::function<void(uint64_t verified_blocks)> progressed;  // may throw
    PieceVisitor visit_pieces;
  };

  BlockVerifier(Parts& parts, size_t batch_blocks, Hooks hooks)
      : parts_(parts), batch_blocks_(batch_blocks), hooks_(std::move(hooks)) {}

  void add(const Pointer& pointer, const Owner& owner);
  void finish();

 private:
  // Empty if the read fails.
  Bytes read(Extent extent);
  std::optional<Summary> summary_at(Extent room, Bytes bytes);
  void verify(Extent segment, std::span<const Item> items);
  // Whether the block is sound and listed.
  bool judge(const Item& item, Bytes bytes, bool listed);

  Parts& parts_;
  const size_t batch_blocks_;
  const Hooks hooks_;
  std::vector<Item> items_;
  AlignedBuffer buffer_;
  uint64_t verified_ = 0;
};

}  // namespace lfs
