// Two kinds of space. Logical space is what files may hold, and is what `df` shows. Physical space
// is free segments; it runs out all the time, and cleaning and checkpoints bring it back.
#pragma once

#include "lfs/limits.hpp"
#include "lfs/log/log.hpp"
#include "lfs/log/privilege.hpp"
#include "lfs/options.hpp"
#include "lfs/types.hpp"

namespace tracklfs::lfs {

inline constexpr uint64_t kMinSegments = 48;

// All figures are blocks, unless their names say otherwise.
class Space {
 public:
  // From low to high.
  struct Watermarks {
    // Of headroom.
    int64_t reserve;           // kept from all operations, for recovery and cleaning
    int64_t cleaning_reserve;  // kept from routine cleaning, so that a light writer need not wait
    int64_t bulk_reserve;      // kept from heavy writers
    // Of reclaimable space. Below its watermark, a writer goes on only as fast as the cleaner does.
    int64_t pace_ordinary;
    int64_t pace_bulk;
    int64_t start_cleaning;
    int64_t idle_goal;
  };

  struct Status {
    int64_t headroom;
    int64_t cleaner_headroom;
    int64_t pending;  // what the next checkpoint adds to the headroom
    int64_t reclaimable;
    int64_t segment;
    Watermarks watermarks;
    Generation generation;
    uint64_t changes;

    bool wants_cleaning() const {
      return reclaimable < watermarks.start_cleaning || headroom < watermarks.bulk_reserve;
    }
  };

  Space(UsageTable& usage, Log& log, const Superblock& super, const Shape& shape,
        const Limits& limits, RootReserve root_reserve)
      : usage_(usage),
        log_(log),
        super_(super),
        shape_(shape),
        limits_(limits),
        root_reserve_(root_reserve) {}

  uint64_t charged(const Transaction& tx) const;
  uint64_t logical_limit(const Transaction& tx) const;
  SpaceUsage usage(const Transaction& tx) const;
  // These leave out root's reserve, unless the operation is root's: see OnBehalfOf.
  uint64_t limit_for_caller(const Transaction& tx) const;
  uint64_t available_to_caller(const Transaction& tx) const;
  // With snapshots even a deletion takes space, so it may go this far beyond the limit.
  uint64_t overdraft_for_deletions(const Transaction& tx) const;
  uint64_t max_cluster_sectors(const Transaction& tx) const;
  uint64_t lacking_for_snapshot(const Transaction& tx) const;
  uint64_t lacking_for_twins(const Transaction& tx) const;
  // With no more than this capacity, and that many pages fewer in the usage table.
  uint64_t lacking_to_shrink(const Transaction& tx, uint64_t capacity, uint64_t pages) const;
  // Has files make do with that from now on, while the volume is on its way there.
  void anticipate_shrinking(Irreversible& tx, uint64_t capacity, uint64_t pages);
  void end_shrinking(Irreversible& /*tx*/) { max_capacity_ = UINT64_MAX; }
  // Whether the volume would keep its slack with segments this long.
  bool allows_segments_of(const Transaction& tx, uint64_t sectors) const;

  // The free space that would remain after a checkpoint, not counting what that frees. The cleaner
  // may also use the room in open segments, which a crash would lose.
  int64_t headroom(const Transaction& tx) const;
  int64_t cleaner_headroom(const Transaction& tx) const {
    return headroom(tx) + static_cast<int64_t>(log_.room_blocks());
  }
  // The space that is free or about to be. Every segment cleaned adds to it at once.
  int64_t reclaimable(const Transaction& tx) const;

  Watermarks watermarks(const Transaction& tx) const;
  Status status(const Transaction& tx) const;
  uint64_t segment_blocks(const Transaction& tx) const;

  // The emptier the cleaner's recent victims were, the later it may begin.
  void note_victim(Irreversible& tx, double utilisation);

  // Counts the operations that have been admitted.
  void note_change(Irreversible& /*tx*/) { ++changes_; }
  uint64_t changes() const { return changes_; }

  // Replay writes anew the blocks that the journal carries. Their first copies may lie where a
  // crash does not give the space back: in a segment that was open at the checkpoint, or in one
  // that the journal points into. Those blocks need room twice.
  bool may_log_immediate(const Transaction& tx, uint64_t blocks) const;
  // A crash gives back no part of a segment that the journal points into. So the answer is final
  // only once the data has been placed, which may open segments.
  bool may_log_indirect(const Transaction& tx) const;
  void note_immediate(Irreversible& tx, uint64_t blocks);
  void note_indirect(Irreversible& tx);
  void checkpoint_frozen(Irreversible& tx);
  void checkpoint_completed(Irreversible& /*tx*/, Generation generation) {
    journalled_[generation % 2] = {};
  }
  // Short blocks take little of the journal, but a whole block of memory each when replayed.
  bool replay_is_large(const Transaction& tx) const;

 private:
  struct Journalled {
    uint64_t immediate_blocks = 0;
    uint64_t open_room_blocks = 0;  // when the generation began
    bool has_indirect = false;
  };

  uint64_t copies() const { return shape_.has_twins() ? 2 : 1; }
  uint64_t cleanable_with(uint64_t room) const;
  uint64_t replay_blocks(uint64_t more_immediate = 0, bool has_indirect = false) const;
  bool has_room_to_replay(const Transaction& tx, uint64_t blocks) const;
  uint64_t capacity(const Transaction& tx) const;
  uint64_t charge_of_pages(uint64_t pages) const { return 2 * copies() * pages; }
  uint64_t root_reserve(const Transaction& tx) const;

  UsageTable& usage_;
  Log& log_;
  const Superblock& super_;
  const Shape& shape_;
  const Limits& limits_;
  const RootReserve root_reserve_;
  uint64_t max_capacity_ = UINT64_MAX;
  uint64_t changes_ = 0;
  double victim_utilisation_ = 1;         // a moving average
  std::array<Journalled, 2> journalled_;  // by the parity of their generation
};

}  // namespace tracklfs::lfs
