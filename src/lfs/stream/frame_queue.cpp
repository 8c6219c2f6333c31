#include "lfs/stream/frame_queue.hpp"

#include <algorithm>

namespace tracklfs::lfs {
namespace {

// Reading past a summary or a few stray blocks is quicker than another request.
constexpr uint64_t kSectorsReadPast = 128;
// Scattered blocks take a window each, and are left to the frame's own read.
constexpr uint64_t kMinSectorsReadAhead = 64 * kKiB / kSectorBytes;

}  // namespace

FrameQueue::FrameQueue(Parts& parts, Comparison& comparison, FrameWriter& writer)
    : parts_(parts),
      comparison_(comparison),
      writer_(writer),
      max_queued_bytes_(std::min(parts.reader.window_budget_bytes() / 3, 8 * kMiB)) {}

void FrameQueue::push(FrameType type, Bytes fields, Bytes rest) {
  add({type, std::string(as_text(fields)).append(as_text(rest))});
}

void FrameQueue::push_data(FrameType type, InodeNumber inode, BlockIndex first,
                           std::vector<StoredBlock> blocks) {
  for (const StoredBlock& block : blocks) {
    if (!wanted_.contains(block.extent)) {
      want(block.extent);
    }
  }
  add({type, std::string(as_text(bytes_of(DataFrame{first.value}))), inode, std::move(blocks)});
}

void FrameQueue::add(Frame frame) {
  queued_bytes_ += frames_.emplace_back(std::move(frame)).bytes();
  while (queued_bytes_ > max_queued_bytes_) {
    write_oldest();
  }
}

void FrameQueue::flush() {
  start_reading();
  while (!frames_.empty()) {
    write_oldest();
  }
  writer_.flush();
}

void FrameQueue::want(Extent extent) {
  const bool follows = wanted_.sectors > 0 && extent.start >= wanted_.end() &&
                       extent.start <= wanted_.end() + kSectorsReadPast;
  if (follows && wanted_.bytes() < max_queued_bytes_ / 4) {
    wanted_.sectors = extent.end() - wanted_.start;
  } else {
    start_reading();
    wanted_ = extent;
  }
}

void FrameQueue::start_reading() {
  if (wanted_.sectors >= kMinSectorsReadAhead) {
    parts_.reader.read_ahead({.extent = wanted_});
  }
  wanted_ = {};
}

// Null if it also holds blocks that the file has given up, which must not leave the volume. Null
// too if it is damaged, which reading its blocks then reports.
PackedRef FrameQueue::read_whole_cluster(const Frame& frame) {
  std::optional<ReadPass> pass;
  const Location location = comparison_.transact([&](const Transaction& tx) {
    const Location found = tx.locate(frame.blocks.front().pointer);
    pass.emplace(tx);
    return found;
  });
  const PackedRef packed = parts_.store.packed().read_stored(location);
  const uint64_t first = view_as<DataFrame>(text_bytes(frame.payload)).first_block;
  Members wanted;
  for (size_t block = 0; block < frame.blocks.size(); ++block) {
    wanted.set((first + block) % kClusterBlocks);
  }
  return packed && members_of_cluster(packed->bytes) == wanted ? packed : nullptr;
}

// The ReadPass ends before the frame is written, which may take for ever.
Bytes FrameQueue::read_blocks(const Frame& frame) {
  contents_.resize(frame.blocks.size() * kBlockBytes);
  std::vector<BlockRead> reads;
  std::vector<BlockIndex> indices;
  std::optional<ReadPass> pass;
  comparison_.transact([&](const Transaction& tx) {
    reads.clear();
    indices.clear();
    BlockIndex index{view_as<DataFrame>(text_bytes(frame.payload)).first_block};
    MutableBytes out = contents_;
    for (const StoredBlock& block : frame.blocks) {
      const Location location = tx.locate(block.pointer);
      if (const BlockRef cached = tx.find(location)) {
        copy_bytes(out, *cached);
      } else {
        reads.push_back({location, out.first(kBlockBytes)});
        indices.push_back(index);
      }
      ++index;
      out = out.subspan(kBlockBytes);
    }
    pass.emplace(tx);
  });
  parts_.store.packed().read(reads, indices);
  if (const auto bad = std::ranges::find(reads, false, &BlockRead::intact); bad != reads.end()) {
    if (bad->location.has_valid_length()) {
      parts_.health.note_damage(bad->location.start());
    }
    throw Damage{frame.inode};
  }
  // Zeros at the end are implied, but a block must keep a byte to stay a block.
  Bytes bytes = contents_;
  while (bytes.size() % kBlockBytes != 1 && bytes.back() == std::byte{0}) {
    bytes = bytes.first(bytes.size() - 1);
  }
  return bytes;
}

void FrameQueue::write_oldest() {
  const Frame& frame = frames_.front();
  const Bytes fields = text_bytes(frame.payload);
  if (frame.blocks.empty()) {
    writer_.write(frame.type, fields);
  } else if (const PackedRef cluster =
                 frame.type == FrameType::kCluster ? read_whole_cluster(frame) : nullptr) {
    writer_.write(FrameType::kCluster, fields, cluster->bytes);
  } else {
    writer_.write(FrameType::kData, fields, read_blocks(frame));
  }
  written_blocks_ += frame.blocks.size();
  queued_bytes_ -= frame.bytes();
  frames_.pop_front();
}

}  // namespace tracklfs::lfs
