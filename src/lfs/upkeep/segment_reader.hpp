#pragma once

#include <vector>

#include "base/aligned_buffer.hpp"
#include "lfs/parts.hpp"
#include "lfs/upkeep/live_block.hpp"

namespace tracklfs::lfs {

// Reads what is to be moved, giving way to commits, and counts that as the cleaner's cost. Call it
// outside transactions, from one thread at a time.
class SegmentReader {
 public:
  explicit SegmentReader(Parts& parts) : parts_(parts) {}

  // The blocks that are live in closed segments, with their contents. It reads a whole segment or,
  // where that is cheaper, only the summaries and those blocks.
  std::vector<LiveBlock> read_segments(std::span<const SegmentEntry> segments);
  std::vector<LiveBlock> read_segment(const SegmentEntry& segment) {
    return read_segments({&segment, 1});
  }

  // Fills in the contents of blocks that lie anywhere.
  void read_blocks(std::span<LiveBlock> blocks);

 private:
  class QueuedRead;

  bool is_sparse(const SegmentEntry& segment) const;
  std::vector<LiveBlock> collect(const SegmentEntry& segment);
  std::optional<Summary> read_summary(const SegmentEntry& segment, Extent room);
  void add_live_blocks(const Summary& summary, std::vector<LiveBlock>& live);
  void read_alone(LiveBlock& block);

  // Makes `extent` the one in memory, unless it is within that. False if the read fails.
  bool fetch(Extent extent);
  bool take_in(const device::IoRequest& request);
  // Empty unless it is in memory.
  Bytes fetched(Extent extent) const;

  Parts& parts_;
  AlignedBuffer buffer_;
  Extent buffered_;
  uint64_t track_sectors_ = 0;  // of the segment being read, if it is a track
};

}  // namespace tracklfs::lfs
