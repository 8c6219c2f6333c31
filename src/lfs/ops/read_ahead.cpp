#include "lfs/ops/read_ahead.hpp"

#include <algorithm>

#include "lfs/store/tree.hpp"

namespace tracklfs::lfs {
namespace {

constexpr size_t kMaxReaders = 128;
constexpr size_t kMaxPendingRequests = 64;
// A run this long is a scan, not a look at a file's header.
constexpr uint64_t kScanBlocks = 32;
// The kernel's concurrent requests arrive out of order by about this much.
constexpr uint64_t kDisorderBlocks = 1024;
// Reading past a summary or a stray block is quicker than a second request.
constexpr uint64_t kBridgedSectors = 128;
// Enough to make a seek cheap, without keeping other requests waiting long.
constexpr uint64_t kMaxLeadBlocks = 8 * kMiB / kBlockBytes;
// A scan has stopped once others have read this many times the windows' memory.
constexpr uint64_t kBudgetsUntilAbandoned = 4;

BlockIndex end_of(const Inode& inode) {
  return block_at(round_up(inode.size, kBlockBytes));
}

}  // namespace

std::optional<AheadRequest> ReadAhead::request_from(const Transaction& tx, const Inode& inode,
                                                    BlockIndex& index, uint64_t max_blocks) {
  const TreeReader tree(tx, inode.contents);
  const Location first = tx.locate(tree.find(index));
  ++index;
  if (first.extent.sectors == 0 || tx.find(first)) {
    return std::nullopt;
  }
  const SegmentEntry entry = parts_.usage.segment_at(tx, first.start());
  const Extent segment = entry.extent();
  Extent run = first.extent;
  for (; run.sectors / kSectorsPerBlock < max_blocks; ++index) {
    const Extent next = tx.locate(tree.find(index)).extent;
    if (!segment.contains(next) || next.start < run.end() ||
        next.start > run.end() + kBridgedSectors) {
      break;
    }
    run.sectors = next.end() - run.start;
  }
  // Whole tracks follow one another without a gap for the drive to stop at.
  return AheadRequest{run.sectors + segment.sectors / 16 >= segment.sectors ? segment : run,
                      entry.is_aligned() && TrackSplitter::is_most_of_track(run, segment.sectors)};
}

// The scans under way share the windows' memory, lest one's read-ahead push out another's unread.
ReadAhead::Stride ReadAhead::stride_of(const Transaction& tx, const Reader& reader) const {
  const uint64_t budget = parts_.reader.window_budget_bytes() / kBlockBytes;
  const uint64_t rivals = std::ranges::count_if(readers_, [&](const Reader& other) {
    return &other != &reader && other.run_blocks >= kScanBlocks && !other.finished &&
           blocks_read_ - other.seen_at < kBudgetsUntilAbandoned * budget;
  });
  const auto share_of = [&](uint64_t whole) {
    return whole * 3 / 4 / (rivals + 1);  // the rest is for metadata
  };
  const uint64_t share = share_of(budget);
  const uint64_t cap = parts_.options.read_ahead_cap_bytes / kBlockBytes;
  const uint64_t segment = parts_.space.segment_blocks(tx);
  const uint64_t request = std::min({segment, cap, share * 2 / 5});
  // The drive stays with one scan while that has requests queued, so a long lead saves seeks.
  const uint64_t wanted = rivals == 0 ? 2 * segment : kMaxLeadBlocks;
  // One request is being consumed, and the last may end beyond the lead.
  return {request, std::min({wanted, reader.run_blocks, cap, share - 2 * request}),
          std::min(share_of(BlockReader::kMaxWindows), kMaxPendingRequests)};
}

bool ReadAhead::was_dropped(const Transaction& tx, const Inode& inode, BlockIndex index) const {
  const Pointer pointer = TreeReader(tx, inode.contents).find(index);
  return pointer.is_stored() && !parts_.reader.holds(tx.locate(pointer).extent);
}

std::vector<AheadRequest> ReadAhead::extend(const Transaction& tx, Reader& reader, Stride stride,
                                            const Inode& inode, BlockRange range) {
  reader.planned = std::max(reader.planned, range.first);
  std::erase_if(reader.pending, [&](BlockIndex end) { return end <= range.first; });
  // With so little memory, the reader's own requests are the larger.
  if (stride.request < std::min(range.end - range.first, parts_.space.segment_blocks(tx))) {
    return {};
  }
  const BlockIndex end = std::min(reader.next + stride.lead, end_of(inode));
  std::vector<AheadRequest> requests;
  const auto add_request = [&](BlockIndex& index) {
    if (std::optional<AheadRequest> request = request_from(tx, inode, index, stride.request)) {
      request->is_lone_track &= !reader.streak.continues_with(request->extent);
      requests.push_back(*request);
      reader.pending.push_back(index);
    }
  };
  try {
    // Otherwise what other reads have pushed out would come back in the reader's small requests.
    if (BlockIndex index = range.first;
        range.end == reader.next && index < reader.planned && was_dropped(tx, inode, index)) {
      add_request(index);
    }
    while (reader.planned < end && reader.pending.size() < stride.windows) {
      add_request(reader.planned);
    }
  } catch (const Error&) {
    reader.planned = end;  // damage ahead is for the read that reaches it to report
  }
  return requests;
}

std::vector<AheadRequest> ReadAhead::plan(Irreversible& tx, InodeNumber number, const Inode& inode,
                                          BlockRange range) {
  const auto known = std::ranges::find_if(readers_, [&](const Reader& reader) {
    const uint64_t slack =
        reader.run_blocks >= kScanBlocks ? std::min(reader.run_blocks, kDisorderBlocks) : 0;
    return reader.inode == number && range.first <= reader.next + slack &&
           range.first + slack + 1 >= reader.next;
  });
  Reader reader = known != readers_.end() ? *known : Reader{number, range.first, 0, range.first};
  const bool scanning = reader.run_blocks >= kScanBlocks;
  reader.run_blocks += range.end - std::min(range.end, std::max(range.first, reader.next));
  reader.next = std::max(reader.next, range.end);
  reader.finished = reader.next >= end_of(inode);

  // This may miss, so nothing changes before it.
  std::vector<AheadRequest> requests;
  if (scanning) {
    requests = extend(tx, reader, stride_of(tx, *known), inode, range);
  }

  blocks_read_ += range.end - range.first;
  reader.seen_at = blocks_read_;
  if (known != readers_.end()) {
    readers_.erase(known);
  }
  readers_.push_front(std::move(reader));
  readers_.resize(std::min(readers_.size(), kMaxReaders));
  return requests;
}

}  // namespace tracklfs::lfs
