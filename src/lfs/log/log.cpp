#include "lfs/log/log.hpp"

#include <algorithm>

#include "base/crc32c.hpp"

namespace lfs {
namespace {

constexpr uint64_t kMostStreams = 32;
constexpr uint64_t kSegmentsPerStream = 256;

}  // namespace

Log::Log(Store& store, Allocator& allocator, CostMeter& meter, const Superblock& super,
         uint64_t cache_bytes)
    : store_(store),
      allocator_(allocator),
      meter_(meter),
      super_(super),
      cache_bytes_(cache_bytes) {}

uint64_t Log::room_of(const Head& head) const {
  return head.piece ? head.piece_limit - head.piece->blocks.size()
                    : blocks_fitting(head.room.sectors, super_);
}

uint64_t Log::room_blocks() const {
  uint64_t room = 0;
  for (const auto& [id, head] : heads_) {
    room += room_of(head);
  }
  return room;
}

void Log::prepare(uint64_t blocks) {
  const uint64_t segment_blocks = store_.totals().longest_segment_sectors / kSectorsPerBlock;
  const uint64_t heads = kMaxDataHeads + 1 + stream_limit();
  allocator_.gather(blocks + heads * segment_blocks, Allocator::Zone::kOrdinary);
  if (allocator_.gathered_blocks() + room_blocks() < blocks) {
    fail(ENOSPC, "the log has no free segment left");
  }
}

// With no free segment left, heads share what room there is.
Log::Head& Log::head_with_room(HeadId wanted) {
  Head& head = heads_[wanted];
  if (room_of(head) > 0) {
    return head;
  }
  const auto zone =
      wanted == HeadId::kFastBand ? Allocator::Zone::kFastBand : Allocator::Zone::kOrdinary;
  if (const std::optional<SegmentEntry> segment = allocator_.take(zone)) {
    const Extent extent = segment->extent();
    head = {extent, extent.start, segment->is_aligned() ? extent.sectors : 0};
    return head;
  }
  const auto other =
      std::ranges::find_if(heads_, [this](const auto& entry) { return room_of(entry.second) > 0; });
  invariant(other != heads_.end(), "prepare() found room for every block");
  return other->second;
}

Log::Slot Log::reserve(HeadId id, Generation birth, CostMeter::Counter counter) {
  Head& head = head_with_room(id);
  if (!head.piece) {
    head.piece = std::make_shared<Piece>();
    head.piece->summary = {{head.room.start, 0}, summary_sectors_for(head.room.sectors, super_)};
    head.piece->summary.segment = {head.segment, head.room.end() - head.segment};
    head.piece->track_sectors = head.track_sectors;
    head.piece_limit = blocks_fitting(head.room.sectors, super_);
  }
  Slot slot{head.piece, head.piece->blocks.size()};
  head.piece->blocks.emplace_back();
  head.piece->summary.owners.emplace_back();
  store_.claim(Pointer::stored(slot.sector(), 0, birth), static_cast<uint8_t>(id));
  meter_.add(counter, kBlockBytes);
  if (room_of(head) == 0) {
    close_piece(head);
  }
  return slot;
}

Pointer Log::fill(const Slot& slot, const Owner& owner, BlockRef block, Content content,
                  Generation birth) {
  const Pointer pointer = Pointer::stored(slot.sector(), crc32c(*block), birth);
  slot.piece->summary.owners[slot.index] = owner;
  slot.piece->blocks[slot.index] = block;
  store_.cache(pointer, std::move(block), content);
  return pointer;
}

void Log::close_piece(Head& head) {
  Summary& summary = head.piece->summary;
  const uint64_t used = summary.block_sector(summary.owners.size()) - head.room.start;
  const uint64_t padded = round_up(used, super_.write_granule_bytes / kSectorBytes);
  const bool fills_segment =
      padded >= head.room.sectors || blocks_fitting(head.room.sectors - padded, super_) == 0;
  summary.piece.sectors = fills_segment ? head.room.sectors : padded;
  summary.sequence = store_.state().next_piece_sequence++;
  summary.generation = store_.generation();
  meter_.add(&CostTotals::metadata_bytes, summary.summary_sectors * kSectorBytes);
  meter_.add(&CostTotals::padding_bytes, (summary.piece.sectors - used) * kSectorBytes);

  head.room = {summary.piece.end(), head.room.sectors - summary.piece.sectors};
  if (fills_segment) {
    store_.usage_changes().push_back(
        {.kind = UsageChange::Kind::kSegmentClosed, .extent = {head.segment, 0}});
  }
  closed_blocks_ += summary.owners.size();
  closed_.push_back(std::exchange(head.piece, nullptr));
}

uint64_t Log::close_pieces() {
  for (auto& [id, head] : heads_) {
    if (head.piece) {
      close_piece(head);
    }
  }
  store_.keep();
  return last_closed();
}

std::shared_ptr<Piece> Log::take_closed(uint64_t limit) {
  if (closed_.empty() || closed_.front()->summary.sequence > limit) {
    return nullptr;
  }
  std::shared_ptr<Piece> piece = std::move(closed_.front());
  closed_.pop_front();
  closed_blocks_ -= piece->blocks.size();
  return piece;
}

// Each stream ties up a segment on the disk, and up to a segment of memory.
uint64_t Log::stream_limit() const {
  const Totals& totals = store_.totals();
  const uint64_t segment_bytes =
      std::max(totals.longest_segment_sectors * kSectorBytes, kBlockBytes);
  const uint64_t limit =
      std::min(totals.segments / kSegmentsPerStream, cache_bytes_ / 4 / segment_bytes);
  return std::clamp<uint64_t>(limit, 1, kMostStreams);
}

std::optional<HeadId> Log::stream_of(InodeNumber inode) {
  const auto found = std::ranges::find(streams_, inode, &Stream::inode);
  if (found == streams_.end()) {
    return std::nullopt;
  }
  std::rotate(streams_.begin(), found, found + 1);
  return streams_.front().head;
}

HeadId Log::begin_stream(InodeNumber inode) {
  auto head = static_cast<HeadId>(static_cast<size_t>(HeadId::kFirstStream) + streams_.size());
  if (streams_.size() >= stream_limit()) {
    head = streams_.back().head;
    streams_.pop_back();
  }
  streams_.push_front({inode, head});
  return head;
}

}  // namespace lfs
