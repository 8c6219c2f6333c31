#include "lfs/log/log.hpp"

#include <algorithm>

#include "base/crc32c.hpp"

namespace tracklfs::lfs {
namespace {

constexpr uint64_t kMaxStreams = 32;
constexpr uint64_t kSegmentsPerStream = 256;

uint64_t track_sectors_of(const SegmentEntry& segment) {
  return segment.is_aligned() ? segment.sectors.value() : 0;
}

}  // namespace

Log::Log(UsageTable& usage, Allocator& allocator, CostMeter& meter, const Superblock& super,
         const Shape& shape, uint64_t cache_bytes)
    : usage_(usage),
      allocator_(allocator),
      meter_(meter),
      super_(super),
      shape_(shape),
      cache_bytes_(cache_bytes) {}

uint64_t Log::free_sectors_of(const Head& head) const {
  if (head.partial) {
    return head.room.end() - head.partial->summary.blocks_end();
  }
  return head.room.sectors -
         std::min(head.room.sectors, summary_sectors_for(head.room.sectors, super_));
}

// Each block, short or not, takes at most one of these.
uint64_t Log::room_of(const Head& head) const {
  const uint64_t blocks = free_sectors_of(head) / kSectorsPerBlock;
  if (!head.partial) {
    return blocks;
  }
  const Summary& summary = head.partial->summary;
  return std::min(blocks, entries_fitting(summary.summary_sectors) - summary.entries.size());
}

uint64_t Log::room_blocks() const {
  uint64_t room = 0;
  for (const auto& [id, head] : heads_) {
    room += room_of(head);
  }
  return room;
}

void Log::gather(Irreversible& tx, uint64_t blocks) {
  const uint64_t segment_blocks = tx.totals().longest_segment_sectors / kSectorsPerBlock;
  const uint64_t heads = kMaxDataHeads + 1 + stream_limit(tx);
  allocator_.gather(tx, blocks + heads * segment_blocks, Allocator::Zone::kOrdinary);
}

void Log::prepare(Irreversible& tx, uint64_t blocks) {
  gather(tx, blocks);
  if (allocator_.gathered_blocks() + room_blocks() < blocks) {
    fail(ENOSPC, "the log has no free segment left");
  }
}

bool Log::open_pair(Irreversible& tx) {
  // The copy's segment is lost to the blocks that are still to be placed.
  const uint64_t dirty = tx.dirty().count();
  const uint64_t needed = dirty + usage_.blocks_dirtied_by(tx, dirty) +
                          tx.totals().longest_segment_sectors / kSectorsPerBlock;
  tx.keep();
  gather(tx, needed);
  const std::optional<Allocator::Pair> pair = allocator_.gathered_blocks() + room_blocks() >= needed
                                                  ? allocator_.find_pair(tx)
                                                  : std::nullopt;
  if (pair) {
    allocator_.take(tx, *pair);
    const Extent extent = pair->original.extent();
    heads_[HeadId::kTwinned] = {.room = extent,
                                .segment = extent.start,
                                .track_sectors = track_sectors_of(pair->original),
                                .copy = pair->copy};
  }
  return pair.has_value();
}

HeadId Log::metadata_head(Irreversible& tx, bool twinned) {
  if (!twinned || !shape_.has_twins()) {
    return HeadId::kMetadata;
  }
  if (room_of(heads_[HeadId::kTwinned]) > 0 || open_pair(tx)) {
    return HeadId::kTwinned;
  }
  ++singles_written_;
  tx.state().all_twinned = 0;
  return HeadId::kMetadata;
}

void Log::close_segment(Irreversible& tx, Sector segment) {
  for (auto& [id, head] : heads_) {
    if (head.segment != segment && !(head.copy && head.copy->extent().start == segment)) {
      continue;
    }
    if (head.partial) {
      close_partial(tx, head);
    }
    if (room_of(head) > 0) {
      tx.note_segment_closed(head.segment, head.overhead_sectors);
    }
    head = {};
    tx.keep();
  }
}

bool Log::open_segment(Irreversible& tx, HeadId id, uint64_t least_blocks) {
  const auto zone =
      id == HeadId::kFastBand ? Allocator::Zone::kFastBand : Allocator::Zone::kOrdinary;
  const std::optional<SegmentEntry> segment = allocator_.take(tx, zone, least_blocks);
  if (!segment) {
    return false;
  }
  Head& head = heads_[id];
  if (head.partial) {
    head.has_packed = true;
    close_partial(tx, head, Ending::kWithSegment);
  } else if (room_of(head) > 0) {
    tx.note_segment_closed(head.segment, head.overhead_sectors + head.room.sectors);
  }
  const Extent extent = segment->extent();
  head = {extent, extent.start, track_sectors_of(*segment)};
  return true;
}

bool Log::fits(HeadId id, uint64_t sectors) const {
  const auto head = heads_.find(id);
  return sectors <= kSectorsPerBlock ||
         (head != heads_.end() && free_sectors_of(head->second) >= sectors);
}

std::optional<HeadId> Log::head_fitting(Irreversible& tx, HeadId wanted, uint64_t sectors,
                                        uint64_t blocks) {
  if (fits(wanted, sectors) ||
      (allocator_.gathered_blocks() + room_blocks() - room_of(heads_[wanted]) >= blocks &&
       open_segment(tx, wanted, divide_up(sectors, kSectorsPerBlock)))) {
    return wanted;
  }
  const auto other =
      std::ranges::find_if(heads_, [&](const auto& entry) { return fits(entry.first, sectors); });
  return other != heads_.end() ? std::optional(other->first) : std::nullopt;
}

// With no free segment left, heads share what room there is.
Log::Head& Log::head_with_room(Irreversible& tx, HeadId wanted) {
  Head& head = heads_[wanted];
  if (room_of(head) > 0 || open_segment(tx, wanted, 1)) {
    return head;
  }
  const auto other =
      std::ranges::find_if(heads_, [this](const auto& entry) { return room_of(entry.second) > 0; });
  invariant(other != heads_.end(), "prepare() found room for every block");
  return other->second;
}

Log::Slot Log::reserve(Irreversible& tx, HeadId id, CostMeter::Counter counter,
                       uint64_t stored_sectors) {
  Head& head = head_with_room(tx, id);
  if (!head.partial) {
    head.partial = std::make_shared<PartialSegment>();
    head.partial->summary = {{head.room.start, 0}, summary_sectors_for(head.room.sectors, super_)};
    head.partial->summary.segment = {head.segment, head.room.end() - head.segment};
    head.partial->track_sectors = head.track_sectors;
  }
  invariant(stored_sectors <= free_sectors_of(head), "the head has room for the sectors");
  head.has_packed = head.has_packed || stored_sectors != kSectorsPerBlock;
  Slot slot{head.partial, head.partial->blocks.size()};
  head.partial->blocks.emplace_back();
  head.partial->summary.add({}, stored_sectors);
  if (head.copy) {
    slot.twin = head.copy->extent().start + (slot.extent().start - head.segment);
  }
  tx.claim(slot.extent(), static_cast<uint8_t>(id));
  meter_.add_block(counter, slot.extent(), head.track_sectors);
  if (room_of(head) == 0) {
    close_partial(tx, head, Ending::kFull);
  }
  return slot;
}

Pointer Log::fill(Irreversible& tx, const Slot& slot, const Owner& owner, BlockRef block,
                  Content content, Generation birth, std::optional<uint32_t> checksum) {
  const Location location{
      slot.extent(), checksum ? *checksum : crc32c(Bytes(*block).first(slot.extent().bytes()))};
  slot.partial->summary.entries[slot.index].owner = owner;
  slot.partial->blocks[slot.index] = {block, block->data()};
  tx.cache(location, std::move(block), content);
  return Pointer::stored(location.extent, location.checksum, birth);
}

Pointer Log::fill(Irreversible& tx, const Slot& slot, const Owner& owner, Members members,
                  PackedRef packed, UnpackedRef unpacked, Generation birth) {
  const Pointer pointer = Pointer::stored(slot.extent(), packed->checksum, birth, packed->kind);
  Summary::Entry& entry = slot.partial->summary.entries[slot.index];
  entry.owner = listed_owner(owner, pointer);
  entry.members = pointer.is_compressed() ? members : Members{};
  slot.partial->blocks[slot.index] = {packed, packed->bytes.data()};
  tx.packed().note_placed(Location::of(pointer), std::move(packed), std::move(unpacked));
  return pointer;
}

void Log::close_partial(Irreversible& tx, Head& head, Ending ending) {
  Summary& summary = head.partial->summary;
  const uint64_t used = summary.blocks_end() - head.room.start;
  const uint64_t padded = round_up(used, super_.write_granule_bytes / kSectorBytes);
  const bool fills_segment = ending == Ending::kWithSegment || padded >= head.room.sectors ||
                             blocks_fitting(head.room.sectors - padded, super_) == 0;
  summary.partial.sectors = fills_segment ? head.room.sectors : padded;
  summary.sequence = tx.state().next_partial_sequence++;
  summary.generation = tx.generation();
  meter_.add(&CostTotals::metadata_bytes, summary.summary_sectors * kSectorBytes);
  meter_.add(&CostTotals::padding_bytes, (summary.partial.sectors - used) * kSectorBytes);

  head.room = {summary.partial.end(), head.room.sectors - summary.partial.sectors};
  if (head.has_packed && ending != Ending::kEarly) {
    head.overhead_sectors +=
        summary.partial.sectors - used + (fills_segment ? 0 : summary.summary_sectors);
  }
  if (fills_segment) {
    tx.note_segment_closed(head.segment, head.overhead_sectors);
  }
  closed_blocks_ += head.partial->length_in_blocks();
  closed_.push_back(std::exchange(head.partial, nullptr));

  if (head.copy) {
    const Sector start = head.copy->extent().start + (summary.partial.start - head.segment);
    waiting_twins_.push_back(std::make_shared<PartialSegment>(
        PartialSegment{.summary = {{start, summary.partial.sectors}},
                       .track_sectors = track_sectors_of(*head.copy),
                       .original = closed_.back()}));
    waiting_twin_blocks_ += closed_.back()->length_in_blocks();
    meter_.add(&CostTotals::metadata_bytes, used * kSectorBytes);
    meter_.add(&CostTotals::padding_bytes, (summary.partial.sectors - used) * kSectorBytes);
    if (waiting_twin_blocks_ * kBlockBytes > cache_bytes_ / 8) {
      queue_twins(tx);
    }
  }
}

void Log::queue_twins(Irreversible& tx) {
  for (std::shared_ptr<PartialSegment>& twin : std::exchange(waiting_twins_, {})) {
    twin->summary.sequence = tx.state().next_partial_sequence++;
    closed_.push_back(std::move(twin));
  }
  closed_blocks_ += std::exchange(waiting_twin_blocks_, 0);
}

uint64_t Log::close_partials(Irreversible& tx) {
  for (auto& [id, head] : heads_) {
    if (head.partial) {
      close_partial(tx, head);
    }
  }
  queue_twins(tx);
  tx.keep();
  return last_closed(tx);
}

std::shared_ptr<PartialSegment> Log::take_closed(Irreversible& /*tx*/, uint64_t limit) {
  if (closed_.empty() || closed_.front()->summary.sequence > limit) {
    return nullptr;
  }
  std::shared_ptr<PartialSegment> partial = std::move(closed_.front());
  closed_.pop_front();
  closed_blocks_ -= partial->length_in_blocks();
  return partial;
}

// Each stream ties up a segment on the disk, and up to a segment of memory.
uint64_t Log::stream_limit(const Transaction& tx) const {
  const Totals& totals = tx.totals();
  const uint64_t segment_bytes =
      std::max(totals.longest_segment_sectors * kSectorBytes, kBlockBytes);
  const uint64_t limit =
      std::min(totals.segments / kSegmentsPerStream, cache_bytes_ / 4 / segment_bytes);
  return std::clamp<uint64_t>(limit, 1, kMaxStreams);
}

std::optional<HeadId> Log::stream_of(Irreversible& /*tx*/, InodeNumber inode) {
  const auto found = std::ranges::find(streams_, inode, &Stream::inode);
  if (found == streams_.end()) {
    return std::nullopt;
  }
  std::rotate(streams_.begin(), found, found + 1);
  return streams_.front().head;
}

HeadId Log::begin_stream(Irreversible& tx, InodeNumber inode) {
  auto head = static_cast<HeadId>(static_cast<size_t>(HeadId::kFirstStream) + streams_.size());
  if (streams_.size() >= stream_limit(tx)) {
    head = streams_.back().head;
    streams_.pop_back();
  }
  streams_.push_front({inode, head});
  return head;
}

}  // namespace tracklfs::lfs
