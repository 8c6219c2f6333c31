#include "lfs/ops/run_finder.hpp"

#include <algorithm>

#include "lfs/io/streak.hpp"

namespace tracklfs::lfs {
namespace {

// Reading past a summary or a few foreign blocks is quicker than a second request.
constexpr uint64_t kBridgedSectors = 128;
// A run of this length, or of a quarter of a segment, is part of the line.
constexpr uint64_t kLineSectors = 512;
// A run may skip this much more than it has, so that it survives a bad start.
constexpr uint64_t kSkipCreditSectors = 32;
// So many blocks without sectors end a run.
constexpr uint64_t kMaxAbsentBlocks = 32;
// Index nodes this close together cost one seek.
constexpr uint64_t kNearbyNodeSectors = kMiB / kSectorBytes;
constexpr Extent kAnywhere{{0}, UINT64_MAX};

}  // namespace

RunFinder::RunFinder(const Transaction& tx, const Inode& inode, uint64_t segment_sectors,
                     uint64_t nodes_at_once)
    : tx_(tx),
      tree_(tx, inode.contents),
      end_(block_at(round_up(inode.size, kBlockBytes))),
      segment_sectors_(segment_sectors),
      nodes_at_once_(nodes_at_once) {}

// Otherwise each of many scans would seek to its index once for every node.
void RunFinder::load_node_above(BlockIndex index) const {
  const Pointer node = tree_.find(index, 1);
  if (!node.is_stored()) {
    return;
  }
  try {
    tx_.read(node);
  } catch (Miss& miss) {
    const Extent nearby{tx_.locate(node).start(), kNearbyNodeSectors};
    const BlockIndex end{std::min(round_up(index.value + 1, blocks_under(2)),
                                  index.value + nodes_at_once_ * blocks_under(1))};
    for (index += blocks_under(1); index < end; index += blocks_under(1)) {
      const Location next = tx_.locate(tree_.find(index, 1));
      if (next.extent.sectors > 0 && nearby.contains(next.extent) && !tx_.find(next)) {
        miss.blocks.push_back(next);
      }
    }
    throw;
  }
}

Location RunFinder::locate(BlockIndex index) {
  if (const uint64_t node = index.value / blocks_under(1); node != loaded_node_) {
    load_node_above(index);
    loaded_node_ = node;
  }
  return tx_.locate(tree_.find(index));
}

FileRun RunFinder::follow(BlockIndex first, Extent within, uint64_t max_sectors,
                          Tolerance tolerance) {
  const Extent start = locate(first).extent;
  FileRun run{start, start.start, first + 1, start.sectors};
  size_t confirmed = 0;  // of run.skipped: those that the run has gone on behind
  uint64_t skipped_sectors = 0;
  uint64_t skipped_in_a_row = 0;
  uint64_t absent = 0;
  const auto go_on_through = [&](BlockIndex index) {
    run.end = index + 1;
    confirmed = run.skipped.size();
    skipped_in_a_row = 0;
  };
  for (BlockIndex index = run.end; index < end_ && absent < kMaxAbsentBlocks; ++index) {
    const Extent next = locate(index).extent;
    if (next.sectors > 0 && next.start == run.last) {
      go_on_through(index);
      continue;
    }
    const bool is_known = !run.skipped.empty() && run.skipped.back().extent == next;
    absent = next.sectors == 0 ? absent + 1 : 0;
    if (next.sectors == 0 || is_known) {
      run.end = skipped_in_a_row == 0 ? index + 1 : run.end;
      continue;
    }
    // The dead versions of the blocks that were skipped still lie in the run.
    const Extent reach{run.extent.end(), tolerance.gap_sectors + skipped_in_a_row + 1};
    const bool follows = reach.contains(next.start);
    if (run.extent.sectors >= max_sectors || (follows && !within.contains(next))) {
      break;
    }
    if (follows) {
      run.extent.sectors = next.end() - run.extent.start;
      run.last = next.start;
      run.own_sectors += next.sectors;
      go_on_through(index);
      continue;
    }
    skipped_sectors += next.sectors;
    skipped_in_a_row += next.sectors;
    if (skipped_in_a_row > tolerance.skipped_sectors ||
        skipped_sectors > run.own_sectors + kSkipCreditSectors) {
      break;
    }
    run.skipped.push_back({index, next});
  }
  run.skipped.resize(confirmed);
  return run;
}

bool RunFinder::is_stray(BlockIndex first, Sector line_end) {
  if (is_close_behind(line_end, locate(first).extent)) {
    return false;
  }
  const uint64_t needed = std::min(kLineSectors, segment_sectors_ / 4);
  const FileRun run = line_from(first, kAnywhere, needed);
  return run.extent.sectors < needed || 2 * run.own_sectors <= run.extent.sectors;
}

FileRun RunFinder::line_from(BlockIndex first, Extent within, uint64_t max_sectors) {
  return follow(first, within, max_sectors,
                {kBridgedSectors, std::max(kBridgedSectors, segment_sectors_ / 8)});
}

FileRun RunFinder::strays_from(BlockIndex first) {
  return follow(first, kAnywhere, kLineSectors, {0, 0});
}

}  // namespace tracklfs::lfs
