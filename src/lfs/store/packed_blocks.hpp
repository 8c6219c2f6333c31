#pragma once

#include <atomic>
#include <list>
#include <map>
#include <mutex>
#include <unordered_map>

#include "lfs/format/cluster.hpp"
#include "lfs/io/block_reader.hpp"

namespace tracklfs::lfs {

// Reads file data that may be packed: it verifies the stored bytes, and only then unpacks them. It
// holds those that are still on their way to the disk, and a bounded number of unpacked blocks.
// Safe from any thread.
class PackedBlocks {
 public:
  PackedBlocks(BlockReader& reader, uint64_t max_cached_blocks)
      : reader_(reader), max_cached_blocks_(max_cached_blocks) {}

  // These two have been given `location`, which the disk does not hold yet. The second may be null.
  void note_placed(const Location& location, PackedRef packed, UnpackedRef unpacked);
  void note_written(Extent partial);

  // Null if it is not in memory. These never wait for the device.
  UnpackedRef find(const Location& location);
  PackedRef find_unwritten(const Location& location);
  uint64_t cached_blocks() const { return cached_blocks_; }

  // The rest read, so call them outside transactions, with a ReadPass. Null means damage.
  PackedRef read_stored(const Location& location);
  // It can be found for as long as the result is held.
  UnpackedRef load(const Location& location);
  // As BlockReader::read(), for blocks that lie at `indices` in one file.
  void read(std::span<BlockRead> blocks, std::span<const BlockIndex> indices,
            BlockReader::Neighbours neighbours = BlockReader::Neighbours::kUnrelated);

 private:
  struct Cached {
    Location location;
    UnpackedRef unpacked;
  };
  struct Unit;

  std::vector<Unit> units_of(std::span<const BlockRead> blocks);
  void deliver_from(Unit& unit, std::span<BlockRead> blocks, std::span<const BlockIndex> indices);
  // Returns the copy that is cached.
  UnpackedRef cache(const Location& location, UnpackedRef unpacked);
  // With the lock held.
  void uncache(Sector sector);

  BlockReader& reader_;
  const uint64_t max_cached_blocks_;

  std::mutex mutex_;
  std::map<Sector, PackedRef> unwritten_;
  std::list<Cached> cached_;  // the most recently used first
  std::unordered_map<uint64_t, std::list<Cached>::iterator> by_sector_;
  std::atomic<uint64_t> cached_blocks_ = 0;
};

}  // namespace tracklfs::lfs
