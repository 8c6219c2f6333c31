#include "maintenance/stretches.hpp"

namespace tracklfs::maintenance {

uint64_t bytes_in(std::span<const lfs::LiveBlock> blocks) {
  uint64_t bytes = 0;
  for (const lfs::LiveBlock& block : blocks) {
    bytes += block.location.extent.bytes();
  }
  return bytes;
}

// Inner tracks are half as long as outer ones, and a stretch may begin in the middle of one.
bool is_scattered(std::span<const lfs::LiveBlock> stretch, uint64_t segment_blocks) {
  uint64_t breaks = 0;
  for (size_t index = 1; index < stretch.size(); ++index) {
    const Extent previous = stretch[index - 1].location.extent;
    const Sector start = stretch[index].location.start();
    breaks += start == previous.end() || start == previous.start ? 0 : 1;
  }
  return breaks > 1 + 2 * bytes_in(stretch) / kBlockBytes / segment_blocks;
}

std::vector<lfs::LiveBlock> find_again(lfs::Volume& volume,
                                       std::span<const lfs::LiveBlock> blocks) {
  std::vector<lfs::LiveBlock> stored;
  for (const lfs::LiveBlock& block : blocks) {
    if (std::optional<lfs::LiveBlock> now = volume.relocator().find(block.owner)) {
      stored.push_back(std::move(*now));
    }
  }
  return stored;
}

uint64_t move_in_order(lfs::Volume& volume, std::vector<lfs::LiveBlock> blocks, int64_t floor) {
  volume.relocator().reader().read_blocks(blocks);
  const uint64_t moved = volume.relocator().move(
      blocks, [](const lfs::LiveBlock&) { return lfs::Relocator::Destination::kStream; }, floor);
  return bytes_in(std::span(blocks).first(moved));
}

}  // namespace tracklfs::maintenance
