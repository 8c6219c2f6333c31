#pragma once

#include <deque>
#include <map>

#include "lfs/format/summary.hpp"
#include "lfs/io/cost_meter.hpp"
#include "lfs/log/allocator.hpp"
#include "lfs/log/placement_policy.hpp"

namespace tracklfs::lfs {

// One write request to be. Holding its blocks keeps them in the cache.
struct PartialSegment {
  Summary summary;
  // The first of each entry's stored bytes. Null stands for zeros.
  std::vector<std::shared_ptr<const std::byte>> blocks;
  uint64_t track_sectors = 0;  // zero where its segment is no track
  // Of a twin, which has only a place and a sequence number of its own: whose bytes it repeats.
  std::shared_ptr<const PartialSegment> original;

  const PartialSegment& contents() const { return original ? *original : *this; }
  // The memory that its blocks take.
  uint64_t length_in_blocks() const {
    const Summary& own = contents().summary;
    return divide_up(own.blocks_end() - own.partial.start - own.summary_sectors, kSectorsPerBlock);
  }
};

// Gives blocks their addresses, and gathers them into partial segments. Call prepare() first, and
// Irreversible::keep() before anything that may fail.
class Log {
 public:
  // A place whose contents are yet to come. Fill it before the transaction ends.
  struct Slot {
    std::shared_ptr<PartialSegment> partial;
    size_t index = 0;
    std::optional<Sector> twin;  // where its second copy goes

    Extent extent() const { return partial->summary.entries[index].extent; }
  };

  Log(UsageTable& usage, Allocator& allocator, CostMeter& meter, const Superblock& super,
      const Shape& shape, uint64_t cache_bytes);

  // Makes sure that the next `blocks` can be placed. May miss, or throw ENOSPC.
  void prepare(Irreversible& tx, uint64_t blocks);

  // The head for the next block of metadata, after prepare(). For a `twinned` one it opens a pair
  // of segments if need be, so it may miss, and it makes the changes so far stay. Rather than leave
  // a checkpoint without room, it has the block written once, and notes that in the state.
  HeadId metadata_head(Irreversible& tx, bool twinned);
  uint64_t singles_written() const { return singles_written_; }
  // Takes no more blocks into that segment, or into its pair, if it is open.
  void close_segment(Irreversible& tx, Sector segment);

  // Whether reserve() can be asked for this many sectors as things are.
  bool fits(HeadId id, uint64_t sectors) const;
  // A head that can take this many sectors in one piece, after prepare(): `wanted`, unless segments
  // are short. It may give up the end of a segment, but leaves room for `blocks` in all.
  std::optional<HeadId> head_fitting(Irreversible& tx, HeadId wanted, uint64_t sectors,
                                     uint64_t blocks);

  Slot reserve(Irreversible& tx, HeadId head, CostMeter::Counter counter,
               uint64_t stored_sectors = kSectorsPerBlock);
  // Notes in the summary that the slot's block is a shared one, which keeps its name.
  static void mark_forwarded(const Slot& slot, Generation birth) {
    slot.partial->summary.entries[slot.index].forwarded_birth = birth;
  }
  // `checksum` is that of the slot's bytes, if the caller knows it.
  Pointer fill(Irreversible& tx, const Slot& slot, const Owner& owner, BlockRef block,
               Content content, Generation birth, std::optional<uint32_t> checksum = {});
  // The same, for packed bytes. `members` count only for a cluster, and `unpacked` may be null.
  static Pointer fill(Irreversible& tx, const Slot& slot, const Owner& owner, Members members,
                      PackedRef packed, UnpackedRef unpacked, Generation birth);

  // A file keeps its stream head until another needs one and all are taken.
  std::optional<HeadId> stream_of(Irreversible& tx, InodeNumber inode);
  HeadId begin_stream(Irreversible& tx, InodeNumber inode);
  uint64_t stream_limit(const Transaction& tx) const;

  // Closes the unfinished partial segments, and returns last_closed().
  uint64_t close_partials(Irreversible& tx);
  uint64_t last_closed(const Transaction& tx) const { return tx.state().next_partial_sequence - 1; }
  // The oldest closed partial segment, if its sequence is at most `limit`.
  std::shared_ptr<PartialSegment> take_closed(Irreversible& tx, uint64_t limit);
  uint64_t closed_blocks() const { return closed_blocks_; }

  // What the open segments can still take.
  uint64_t room_blocks() const;

 private:
  struct Head {
    Extent room;  // the rest of its segment, the unfinished partial segment included
    Sector segment;
    uint64_t track_sectors = 0;
    std::shared_ptr<PartialSegment> partial;
    std::optional<SegmentEntry> copy;  // the second segment of a pair
    bool has_packed = false;
    uint64_t overhead_sectors = 0;  // as in its SegmentEntry
  };
  struct Stream {
    InodeNumber inode;
    HeadId head;
  };

  // Why a partial segment is closed.
  enum class Ending { kEarly, kFull, kWithSegment };

  uint64_t free_sectors_of(const Head& head) const;
  uint64_t room_of(const Head& head) const;
  // Gives up the rest of the head's present one, if there is another.
  bool open_segment(Irreversible& tx, HeadId id, uint64_t least_blocks);
  Head& head_with_room(Irreversible& tx, HeadId wanted);
  void gather(Irreversible& tx, uint64_t blocks);
  bool open_pair(Irreversible& tx);
  void close_partial(Irreversible& tx, Head& head, Ending ending = Ending::kEarly);
  void queue_twins(Irreversible& tx);

  UsageTable& usage_;
  Allocator& allocator_;
  CostMeter& meter_;
  const Superblock& super_;
  const Shape& shape_;
  const uint64_t cache_bytes_;

  std::map<HeadId, Head> heads_;
  std::deque<Stream> streams_;  // the most recently used first
  std::deque<std::shared_ptr<PartialSegment>> closed_;
  uint64_t closed_blocks_ = 0;
  // These follow their originals in a batch, so that the arm need not go to and fro.
  std::vector<std::shared_ptr<PartialSegment>> waiting_twins_;
  uint64_t waiting_twin_blocks_ = 0;
  uint64_t singles_written_ = 0;
};

}  // namespace tracklfs::lfs
