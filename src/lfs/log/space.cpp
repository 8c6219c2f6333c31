#include "lfs/log/space.hpp"

#include <algorithm>

#include "lfs/format/inode.hpp"

namespace lfs {
namespace {

constexpr uint64_t kLargestBatchBlocks = 256 * kMiB / kBlockBytes;

uint64_t minus(uint64_t value, uint64_t amount) {
  return value - std::min(value, amount);
}

// What is left for data once its index nodes are paid for.
uint64_t data_fitting(uint64_t blocks) {
  static constexpr uint64_t kDataPerIndexCharge = 124;
  static constexpr uint64_t kNewFileCharge = 32;
  return minus(blocks, blocks / kDataPerIndexCharge + kNewFileCharge);
}

}  // namespace

uint64_t Space::segment_blocks() const {
  return store_.totals().longest_segment_sectors / kSectorsPerBlock;
}

uint64_t Space::share(uint64_t thousandths, uint64_t fewest_segments) const {
  return std::max(store_.totals().capacity_blocks / 1000 * thousandths,
                  fewest_segments * segment_blocks());
}

uint64_t Space::charged() const {
  return store_.totals().data_blocks + 2 * store_.totals().metadata_blocks;
}

uint64_t Space::logical_limit() const {
  static constexpr uint64_t kLeastSlackBlocks = 4 * kMiB / kBlockBytes;
  return minus(store_.totals().capacity_blocks, std::max(share(95, 28), kLeastSlackBlocks));
}

SpaceUsage Space::usage() const {
  const uint64_t available = data_fitting(minus(logical_limit(), charged()));
  return {.total_blocks = data_fitting(logical_limit()),
          .available_blocks = available,
          .used_inodes = store_.totals().inodes,
          .available_inodes = available * kInodesPerBlock / 3};
}

int64_t Space::headroom() const {
  const uint64_t dirty = store_.dirty().count();
  // Each usage change, and each segment that the dirty blocks fill, may dirty a page of the IFILE.
  const uint64_t pages = store_.usage_changes().size() + dirty / 8 + 8;
  const uint64_t usage_blocks = std::min(2 * pages, super_.usage_pages() * 17 / 16) + 8;
  // Ending a piece early costs a summary and some padding.
  const uint64_t piece_ends = (kMaxDataHeads + 2) * (super_.write_granule_bytes / kBlockBytes + 1);
  const uint64_t needed = dirty + dirty / 16 + usage_blocks + piece_ends;
  return static_cast<int64_t>(usage_.free_blocks()) - static_cast<int64_t>(needed);
}

// A crash loses the room in the open segments, and replay may need as much again.
int64_t Space::reserve() const {
  return static_cast<int64_t>((kMaxDataHeads + 2 + log_.stream_limit()) * segment_blocks());
}

int64_t Space::bulk_reserve() const {
  const uint64_t batch = std::min(share(15, 0), kLargestBatchBlocks);
  return reserve() + static_cast<int64_t>(std::max(batch, 3 * segment_blocks()));
}

int64_t Space::start_cleaning() const {
  return bulk_reserve() + static_cast<int64_t>(share(3, 1));
}

int64_t Space::stop_cleaning() const {
  return start_cleaning() + static_cast<int64_t>(share(10, 3));
}

}  // namespace lfs
