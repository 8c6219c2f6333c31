#pragma once

#include <deque>

#include "lfs/format/stream.hpp"
#include "lfs/parts.hpp"
#include "lfs/stream/comparison.hpp"

namespace tracklfs::lfs {

// Holds frames back while their blocks are read ahead, so that the drive streams across files.
class FrameQueue {
 public:
  struct StoredBlock {
    Pointer pointer{};
    Extent extent;  // where it was when it was found
  };
  // What writing a frame throws for a block that cannot be read.
  struct Damage {
    InodeNumber inode;
  };

  FrameQueue(Parts& parts, Comparison& comparison, FrameWriter& writer);

  void push(FrameType type, Bytes fields, Bytes rest = {});
  // At most kMaxFrameBlocks. A kCluster goes as kData unless `blocks` are all that it holds.
  void push_data(FrameType type, InodeNumber inode, BlockIndex first,
                 std::vector<StoredBlock> blocks);
  void flush();

  uint64_t written_blocks() const { return written_blocks_; }

 private:
  struct Frame {
    FrameType type;
    std::string payload;
    InodeNumber inode;
    std::vector<StoredBlock> blocks;

    uint64_t bytes() const { return sizeof(Frame) + payload.size() + blocks.size() * kBlockBytes; }
  };

  void add(Frame frame);
  void want(Extent extent);
  void start_reading();
  void write_oldest();
  PackedRef read_whole_cluster(const Frame& frame);
  Bytes read_blocks(const Frame& frame);

  Parts& parts_;
  Comparison& comparison_;
  FrameWriter& writer_;
  const uint64_t max_queued_bytes_;
  std::deque<Frame> frames_;
  uint64_t queued_bytes_ = 0;
  uint64_t written_blocks_ = 0;
  Extent wanted_;  // the next request, which may still grow
  std::vector<std::byte> contents_;
};

}  // namespace tracklfs::lfs
