#include "lfs/upkeep/segment_reader.hpp"

#include <algorithm>
#include <deque>

#include "base/crc32c.hpp"
#include "base/log.hpp"
#include "lfs/io/merged_reads.hpp"
#include "lfs/io/read_into.hpp"
#include "lfs/io/summary_reader.hpp"

namespace tracklfs::lfs {
namespace {

// Each summary read by itself costs a disk about a revolution, and the whole track costs one.
constexpr double kSparseOnDisk = 1.0 / 8;
constexpr double kSparseOnFlash = 1.0 / 2;
constexpr unsigned kMaxSummariesReadAlone = 2;

constexpr ReadMerging kMergingOfMoves{.max_gap_bytes = 64 * kKiB, .max_read_bytes = kMiB};
constexpr size_t kLookupsPerTransaction = 64;

bool find_in_memory(const Transaction& tx, LiveBlock& block) {
  if (block.location.is_packed()) {
    block.packed = tx.packed().find_unwritten(block.location);
  } else {
    block.contents = tx.find(block.location);
  }
  return block.is_read();
}

// False unless `bytes` are the block's.
bool take_contents(LiveBlock& block, Bytes bytes) {
  const Location& location = block.location;
  if (bytes.empty() || !location.has_valid_length() || crc32c(bytes) != location.checksum) {
    return false;
  }
  if (location.is_packed()) {
    block.packed = std::make_shared<Packed>(
        Packed{location.kind, {bytes.begin(), bytes.end()}, location.checksum});
  } else {
    block.contents = std::make_shared<Block>(view_as<Block>(bytes));
  }
  return true;
}

}  // namespace

// A read that is under way. Its buffer stays until it is over.
class SegmentReader::QueuedRead {
 public:
  QueuedRead(ArmScheduler& device, const SegmentEntry& segment)
      : device_(device),
        buffer_(segment.extent().bytes()),
        request_(device::IoRequest::read(segment.extent().start, buffer_.bytes())) {
    segment.is_aligned() ? device.submit_track(request_) : device.submit(request_);
  }
  QueuedRead(const QueuedRead&) = delete;
  QueuedRead& operator=(const QueuedRead&) = delete;
  ~QueuedRead() {
    if (!finished_) {
      device_.wait(request_);
    }
  }

  const device::IoRequest& request() const { return request_; }
  AlignedBuffer finish() {
    device_.wait(request_);
    finished_ = true;
    return std::move(buffer_);
  }

 private:
  device::BlockDevice& device_;
  AlignedBuffer buffer_;
  device::IoRequest request_;
  bool finished_ = false;
};

bool SegmentReader::fetch(Extent extent) {
  if (buffered_.contains(extent)) {
    return true;
  }
  buffered_ = {};
  if (!parts_.shape.segment_area.contains(extent)) {
    return false;
  }
  extent = extent.widened_to(parts_.device.info().logical_sector_bytes);
  return take_in(read_into(parts_.arm, extent, buffer_));
}

bool SegmentReader::take_in(const device::IoRequest& request) {
  const Extent extent = request.extent();
  parts_.meter.add(&CostTotals::cleaner_read_bytes, extent.bytes());
  parts_.meter.time_transfer(request, track_sectors_);
  buffered_ = request.error == 0 ? extent : Extent{};
  return request.error == 0;
}

Bytes SegmentReader::fetched(Extent extent) const {
  if (!buffered_.contains(extent)) {
    return {};
  }
  return buffer_.bytes().subspan((extent.start - buffered_.start) * kSectorBytes, extent.bytes());
}

std::optional<Summary> SegmentReader::read_summary(const SegmentEntry& segment, Extent room) {
  const Extent extent = summary_extent(room, parts_.super);
  fetch(extent);
  std::optional<Summary> summary = parse_summary(fetched(extent), room, parts_.super);
  if (!summary && segment.is_original()) {
    summary = lfs::read_summary(parts_.arm, parts_.super, room, segment.twin_of(room.start));
  }
  return summary ? std::move(summary) : heal_summary(parts_.arm, parts_.super, room);
}

void SegmentReader::add_live_blocks(const Summary& summary, std::vector<LiveBlock>& live) {
  for (size_t slot = 0; slot < summary.entries.size();) {
    const size_t end = std::min(slot + kLookupsPerTransaction, summary.entries.size());
    parts_.store.transact([&](const Transaction& tx) {
      for (; slot < end; ++slot) {
        if (auto block = find_listed(tx, summary.entries[slot], summary.generation)) {
          live.push_back(std::move(*block));
        }
      }
    });
  }
}

bool SegmentReader::is_sparse(const SegmentEntry& segment) const {
  return segment.utilisation() <
         (parts_.super.revolution_nanoseconds > 0 ? kSparseOnDisk : kSparseOnFlash);
}

// With the next read queued, the drive seeks while it still sends the last one to the host.
std::vector<LiveBlock> SegmentReader::read_segments(std::span<const SegmentEntry> segments) {
  parts_.writer.write_through(
      parts_.store.transact([&](const Transaction& tx) { return parts_.log.last_closed(tx); }));
  std::vector<LiveBlock> live;
  std::deque<QueuedRead> queue;
  const size_t depth = std::min<size_t>(2, parts_.limits.segments_in_flight);
  for (size_t index = 0, next = 0; index < segments.size(); ++index) {
    for (; next < std::min(index + depth, segments.size()); ++next) {
      if (!is_sparse(segments[next])) {
        queue.emplace_back(parts_.arm, segments[next]);
      }
    }
    const SegmentEntry& segment = segments[index];
    buffered_ = {};
    track_sectors_ = segment.is_aligned() ? segment.sectors.value() : 0;
    if (!queue.empty() && queue.front().request().start == segment.extent().start) {
      buffer_ = queue.front().finish();
      take_in(queue.front().request());
      queue.pop_front();
    }
    std::ranges::move(collect(segment), std::back_inserter(live));
    buffer_ = {};
  }
  return live;
}

std::vector<LiveBlock> SegmentReader::collect(const SegmentEntry& segment) {
  const unsigned read_alone = is_sparse(segment) ? kMaxSummariesReadAlone : 0;
  std::vector<LiveBlock> live;
  uint64_t found_sectors = 0;
  Extent room = segment.extent();
  for (unsigned partial = 0;
       blocks_fitting(room.sectors, parts_.super) > 0 && found_sectors < segment.live_sectors;
       ++partial) {
    if (partial == read_alone) {
      fetch(room);
    }
    const std::optional<Summary> summary = read_summary(segment, room);
    if (!summary) {
      break;
    }
    const size_t known = live.size();
    add_live_blocks(*summary, live);
    const std::span added = std::span(live).subspan(known);
    read_blocks(added);
    for (const LiveBlock& block : added) {
      found_sectors += block.location.extent.sectors;
    }
    room = {summary->partial.end(), room.sectors - summary->partial.sectors};
  }
  buffered_ = {};
  track_sectors_ = 0;
  return live;
}

void SegmentReader::read_blocks(std::span<LiveBlock> blocks) {
  std::vector<LiveBlock*> wanted;
  parts_.store.transact([&](const Transaction& tx) {
    for (LiveBlock& block : blocks) {
      if (!find_in_memory(tx, block)) {
        wanted.push_back(&block);
      }
    }
  });
  const auto extent_of = [](const LiveBlock* block) { return block->location.extent; };
  for_each_merged_read(std::span(wanted), extent_of, kMergingOfMoves,
                       [&](Extent run, std::span<LiveBlock*> merged) {
                         fetch(run);
                         for (LiveBlock* block : merged) {
                           if (!take_contents(*block, fetched(extent_of(block)))) {
                             read_alone(*block);
                           }
                         }
                       });
}

// The larger read may have failed for another block's sake, or the block may have died since.
void SegmentReader::read_alone(LiveBlock& block) {
  std::optional<ReadPass> pass;
  parts_.store.transact([&](const Transaction& tx) {
    if (is_live(tx, block)) {
      pass.emplace(tx);
      find_in_memory(tx, block);
    }
  });
  if (!pass || block.is_read()) {
    return;
  }
  if (block.location.is_packed()) {
    block.packed = parts_.store.packed().read_stored(block.location);
  } else {
    block.contents = parts_.reader.read(block.location);
  }
  if (!block.is_read() && parts_.health.note_damage(block.location.start())) {
    log(Severity::kError, "the block at offset {} is damaged; lfsctl scrub names its file",
        byte_offset(block.location.start()));
  }
}

}  // namespace tracklfs::lfs
