#pragma once

#include <functional>
#include <vector>

#include "check/check.hpp"
#include "lfs/raw_access.hpp"

namespace lfs {

// Compares blocks on the disk with their checksums, and with the summaries by which the cleaner
// finds their owners. It gathers many and reads them in the disk's order, a segment at a time.
class BlockVerifier {
 public:
  enum class Fault { kDamaged, kUnlisted };

  struct Item {
    Location location;
    Owner owner;
  };
  struct Hooks {
    std::function<std::optional<Extent>(Extent block)> segment_of;
    std::function<void(const Item&, Fault)> found;
    std::function<void(uint64_t verified_blocks)> progressed;  // may throw
    PartialVisitor visit_partials;
  };

  BlockVerifier(Volume& volume, size_t batch_blocks, Hooks hooks)
      : volume_(volume), batch_blocks_(batch_blocks), hooks_(std::move(hooks)) {}

  void add(const Location& location, const Owner& owner);
  void finish();

 private:
  std::optional<Summary> summary_at(Extent room, Bytes bytes);
  void verify(Extent segment, std::span<const Item> items);
  // Whether the block is sound and listed.
  bool judge(const Item& item, Bytes bytes, bool listed);

  Volume& volume_;
  RawAccess raw_{volume_};
  const size_t batch_blocks_;
  const Hooks hooks_;
  std::vector<Item> items_;
  AlignedBuffer buffer_;
  uint64_t verified_ = 0;
};

}  // namespace lfs
