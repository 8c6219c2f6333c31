#include "lfs/ops/read_ahead.hpp"

#include <algorithm>

namespace tracklfs::lfs {
namespace {

// Of one scan, and of all together.
constexpr uint64_t kMinPendingRequests = 4;
constexpr uint64_t kMaxPendingRequests = 64;
constexpr uint64_t kPendingRequestsOfAll = 1024;
// Enough to make a seek cheap, without keeping other requests waiting long.
constexpr uint64_t kMaxLeadBlocks = 8 * kMiB / kBlockBytes;
constexpr uint64_t kLeadBlocksOfAll = 128 * kMiB / kBlockBytes;
// A lead is no longer than what the scan has read. One that began with its file is likely to go on.
constexpr uint64_t kLeadPerRunFromStart = 8;
// A scan has stopped once others have read this many times the windows' memory.
constexpr uint64_t kBudgetsUntilAbandoned = 4;
constexpr uint64_t kMaxNodesAtOnce = 128;
constexpr uint64_t kMaxPacking = 16;

// A scan sweeps once it has come this far, has met so many strays, and has this much memory.
constexpr uint64_t kBlocksBeforeSweep = kMiB / kBlockBytes;
constexpr uint64_t kStraysBeforeSweep = 8;
constexpr uint64_t kMinSweepBlocks = 64;
// A sweep's width and cost, against what the scan has read: it may stop at any moment.
constexpr uint64_t kSweepWidthPerRun = 256;
constexpr uint64_t kSweepCostPerRun = 32;
// A read waits for the whole of a sweep. A segment takes a revolution.
constexpr uint64_t kMaxSweepCostSegments = 256;
constexpr uint64_t kMaxSweepBlocks = kGiB / kBlockBytes;
// Against its memory, so that the index nodes stay cached until the scan comes to them.
constexpr uint64_t kSweepWidthPerMemory = 64;

BlockIndex end_of(const Inode& inode) {
  return block_at(round_up(inode.size, kBlockBytes));
}

// Whether the next read may go beyond the last sweep. What is left of that is fetched again.
bool leaves_sweep(const Scan& scan, BlockRange range) {
  const BlockRange swept = scan.sweep.range;
  return scan.next + std::min(range.end - range.first, (swept.end - swept.first) / 16) >= swept.end;
}

}  // namespace

// The scans under way share the windows' memory, lest one's read-ahead push out another's unread.
ReadAhead::Stride ReadAhead::stride_of(const Transaction& tx, const Scan& scan,
                                       BlockRange range) const {
  const uint64_t budget = parts_.reader.window_budget_bytes() / kBlockBytes;
  const auto [rivals, held_sectors] = scans_.rivals_of(scan.serial);
  const uint64_t share = budget * 3 / 4 / (rivals + 1);  // the rest is for metadata
  const bool sweeps = scan.run_blocks >= kBlocksBeforeSweep && scan.strays >= kStraysBeforeSweep &&
                      share >= 2 * kMinSweepBlocks;
  const uint64_t line = sweeps ? share / 2 : share;
  const uint64_t cap = parts_.options.read_ahead_cap_bytes / kBlockBytes;
  const uint64_t segment = parts_.space.segment_blocks(tx);

  // A lone scan needs a request queued to keep the drive busy. Among rivals, its length matters
  // more, since each costs a seek.
  const uint64_t request = std::min({segment, cap, rivals == 0 ? line * 2 / 5 : line});
  // The drive stays with one scan while that has requests queued, so a long lead saves seeks.
  const uint64_t wanted =
      rivals == 0 ? 2 * segment : std::min(kMaxLeadBlocks, kLeadBlocksOfAll / (rivals + 1));
  // On average half a request has been consumed, and half of one lies beyond the lead.
  const uint64_t affordable = std::max((line - request) * scan.packing, range.end - range.first);
  const uint64_t earned =
      scan.run_blocks * (scan.run_blocks == scan.next.value ? kLeadPerRunFromStart : 1);
  const uint64_t lead = std::min({wanted * scan.packing, earned, cap, affordable});
  const uint64_t all = budget * 7 / 8;
  return {.request = request,
          .lead = lead,
          .room = all - std::min(all, held_sectors / kSectorsPerBlock),
          .sweep = sweeps ? share - std::min(line, wanted + request) : 0,
          .requests = std::clamp(kPendingRequestsOfAll / (rivals + 1), kMinPendingRequests,
                                 kMaxPendingRequests),
          .nodes = std::clamp<uint64_t>(share / 8, 1, kMaxNodesAtOnce)};
}

std::optional<AheadRequest> ReadAhead::request_from(const Transaction& tx, RunFinder& finder,
                                                    Scan& scan, const Stride& stride,
                                                    BlockIndex& index) {
  const BlockIndex first = index;
  const Location location = finder.locate(first);
  if (location.extent.sectors == 0 || tx.find(location)) {
    ++index;
    return std::nullopt;
  }
  const bool is_swept = first < scan.sweep.range.end;
  if (finder.is_stray(first, scan.line_end)) {
    const FileRun run = finder.strays_from(first);
    index = run.end;
    scan.strays += is_swept ? 0 : 1;
    return is_swept || stride.sweep > 0 ? std::nullopt : std::optional(AheadRequest{run.extent});
  }
  const SegmentEntry entry = parts_.usage.segment_at(tx, location.start());
  const Extent segment = entry.extent();
  const FileRun run = finder.line_from(first, segment, stride.request * kSectorsPerBlock);
  index = run.end;
  scan.line_end = run.extent.end();
  scan.packing = std::clamp<uint64_t>((run.end - first) * kSectorsPerBlock / run.extent.sectors, 1,
                                      kMaxPacking);
  scan.strays += is_swept ? 0 : run.skipped.size();
  // Whole tracks follow one another without a gap for the drive to stop at.
  const Extent extent =
      run.extent.sectors + segment.sectors / 16 >= segment.sectors ? segment : run.extent;
  const bool streams = scan.streak.continues_with(extent);
  return AheadRequest{.extent = extent,
                      .is_lone_track = !streams && entry.is_aligned() &&
                                       TrackSplitter::is_most_of_track(run.extent, segment.sectors),
                      .last_wanted = run.last};
}

std::vector<AheadRequest> ReadAhead::extend(const Transaction& tx, Scan& scan, const Stride& stride,
                                            const Inode& inode, BlockRange range) {
  scan.planned = std::max(scan.planned, range.first);
  std::erase_if(scan.pending, [&](const Scan::Request& sent) { return sent.end <= range.end; });
  // With so little memory, the reader's own requests are the larger.
  const uint64_t segment = parts_.space.segment_blocks(tx);
  if (stride.request < std::min(range.end - range.first, segment)) {
    return {};
  }
  const BlockIndex end = std::min(scan.next + stride.lead, end_of(inode));
  std::vector<AheadRequest> requests;
  try {
    RunFinder finder(tx, inode, segment * kSectorsPerBlock, stride.nodes);
    const auto add_request = [&](BlockIndex& index) {
      if (std::optional<AheadRequest> request = request_from(tx, finder, scan, stride, index)) {
        scan.pending.push_back({index, request->extent.sectors});
        requests.push_back(std::move(*request));
      }
    };
    // What is wanted now is fetched in any case; what is wanted later, if there is room.
    const auto has_room = [&] {
      return scan.planned < range.end ||
             scan.held_sectors() / kSectorsPerBlock + stride.request <= stride.room;
    };
    // Otherwise what other reads have pushed out would come back in the reader's small requests.
    if (BlockIndex index = range.first; range.end == scan.next && index < scan.planned &&
                                        !parts_.reader.holds(finder.locate(index).extent)) {
      const Sector line_end = scan.line_end;
      add_request(index);
      scan.line_end = line_end;
    }
    while (scan.planned < end && scan.pending.size() < stride.requests && has_room()) {
      add_request(scan.planned);
    }
  } catch (const Error&) {
    scan.planned = end;  // damage ahead is for the read that reaches it to report
  }
  return requests;
}

SweepOrder ReadAhead::order_sweep(const Transaction& tx, const Scan& scan, const Stride& stride,
                                  const Inode& inode) const {
  const Sweep& last = scan.sweep;
  const uint64_t width = std::min(
      {kSweepWidthPerRun * scan.run_blocks, kSweepWidthPerMemory * stride.sweep,
       last.was_too_dear ? 16 * (last.range.end - last.range.first) : UINT64_MAX, kMaxSweepBlocks});
  const uint64_t max_cost = std::min(kSweepCostPerRun * scan.run_blocks,
                                     kMaxSweepCostSegments * parts_.space.segment_blocks(tx));
  return {.file = scan.file,
          .group = scan.serial,
          .range = {scan.next, std::min(scan.next + width, end_of(inode))},
          .memory_sectors = stride.sweep * kSectorsPerBlock,
          .max_cost = max_cost * kSectorsPerBlock,
          .nodes_at_once = stride.nodes};
}

ReadAhead::Plan ReadAhead::plan(Irreversible& tx, InodeNumber number, const Inode& inode,
                                BlockRange range) {
  Plan plan;
  if (range.first.value == 0 && range.end >= end_of(inode)) {
    return plan;
  }
  // Planning may miss, so it works on a copy.
  Scan scan = scans_.continued_by({number, inode.incarnation}, range);
  const bool scanning = scan.run_blocks >= Scan::kMinBlocks;
  scan.run_blocks += range.end - std::min(range.end, std::max(range.first, scan.next));
  scan.next = std::max(scan.next, range.end);
  scan.finished = scan.next >= end_of(inode);

  if (scanning) {
    const Stride stride = stride_of(tx, scan, range);
    plan.requests = extend(tx, scan, stride, inode, range);
    if (!scan.sweeping && leaves_sweep(scan, range)) {
      if (scan.sweep.loss > 0) {
        plan.passed = {scan.file, scan.sweep.range, std::exchange(scan.sweep.loss, 0)};
      }
      if (stride.sweep == 0) {
        scan.sweep.sectors = 0;
      } else if (std::max(scan.next, scan.sweep.range.end) < end_of(inode)) {
        plan.sweep = order_sweep(tx, scan, stride, inode);
        scan.sweeping = true;
        scan.sweep.sectors = plan.sweep->memory_sectors;  // until it is known
      }
    }
  }
  const TimePoint now = parts_.clock.now();
  scans_.put(std::move(scan), range.end - range.first, now);
  retire_stopped(now);
  return plan;
}

void ReadAhead::retire_stopped(TimePoint now) {
  scans_.retire_stopped(kBudgetsUntilAbandoned * parts_.reader.window_budget_bytes() / kBlockBytes,
                        now);
  parts_.reader.set_window_demand(scans_.held_sectors() * kSectorBytes);
}

void ReadAhead::drop_abandoned() {
  parts_.store.transact([&](Irreversible& /*tx*/) { retire_stopped(parts_.clock.now()); });
  parts_.reader.drop_unused_windows();
}

void ReadAhead::sweep(const SweepOrder& order) {
  const Sweep done = sweep_strays(parts_, order);
  parts_.store.transact([&](Irreversible& /*tx*/) { scans_.end_sweep(order.group, done); });
}

}  // namespace tracklfs::lfs
