#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "lfs/format/pointer.hpp"

namespace tracklfs::lfs {

// Clean metadata in memory that nothing else wants. Its pages are marked MADV_FREE, so the kernel
// takes them whenever it likes, as it does the page cache's, and without waking anyone. A page
// that it has taken reads as zeros, and so fails its block's checksum.
//
// It is set-associative, so the only memory that cannot be taken is a tag for each block.
class IdleCache {
 public:
  // Holds nothing if `bytes` is zero, or the kernel refuses that much address space.
  explicit IdleCache(uint64_t bytes);
  IdleCache(const IdleCache&) = delete;
  IdleCache& operator=(const IdleCache&) = delete;
  ~IdleCache();

  void put(const Location& location, const Block& block);
  // A verified copy, or null.
  std::shared_ptr<Block> find(const Location& location);
  void erase(Sector sector);

  uint64_t capacity() const { return sets_ * kWays; }
  // With the blocks that the kernel has taken unnoticed.
  uint64_t size() const { return size_; }
  // Asks the kernel. Safe from any thread.
  uint64_t resident_bytes() const;

 private:
  static constexpr uint64_t kWays = 8;
  static constexpr uint64_t kEmpty = 0;  // no block lies at sector 0

  // Neighbours on the disk get neighbouring slots, which one system call can then cover.
  uint64_t slot_of(Sector sector, uint64_t way) const {
    return way * sets_ + sector.value / kSectorsPerBlock % sets_;
  }
  uint64_t& tag_of(uint64_t slot) { return tags_[slot % sets_ * kWays + slot / sets_]; }
  std::optional<uint64_t> slot_with(Sector sector, uint64_t tag);
  uint64_t mapped_bytes() const { return capacity() * (kBlockBytes + sizeof(uint64_t)); }
  void retag(uint64_t slot, uint64_t tag);
  void advise_kernel();

  uint64_t sets_;
  Block* blocks_ = nullptr;
  uint64_t* tags_ = nullptr;  // each slot's sector; those of a set lie together
  uint64_t size_ = 0;
  uint64_t replaced_ = 0;
  std::vector<uint64_t> changed_;  // slots that the kernel has yet to be told of
};

}  // namespace tracklfs::lfs
