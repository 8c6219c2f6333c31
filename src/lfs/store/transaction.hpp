// The volume's state in memory, as the one thread that holds the store's lock sees it. What a
// function may do with that state shows in the type that it takes:
//
//   const Transaction&   it reads
//   Transaction&         it makes changes, which an exception takes back
//   Irreversible&        it makes changes that stay, and may make its caller's stay too
//
// Every ancestor of a dirty block is dirty.
#pragma once

#include <deque>
#include <vector>

#include "lfs/format/checkpoint.hpp"
#include "lfs/store/dirty_blocks.hpp"
#include "lfs/store/listed_inodes.hpp"
#include "lfs/store/packed_blocks.hpp"
#include "lfs/store/readers.hpp"
#include "lfs/store/snapshot_set.hpp"

namespace tracklfs::lfs {

// A change that the usage table has yet to take in. Deferring these keeps its pages out of the way
// of ordinary operations.
struct UsageChange {
  enum class Kind : uint8_t {
    kClaim,
    kRelease,
    kSegmentClosed,
    kDeath,  // of one block that may be shared or forwarded, so that `extent` is only its name
  };

  Kind kind = Kind::kClaim;
  uint8_t temperature = 0;  // of a claim
  Extent extent;
  Generation birth = 0;  // this and the rest of a block that died
  bool twinned = false;
  bool was_shared = false;
  uint16_t overhead_sectors = 0;  // of a segment that is closed

  BlockRun run() const { return BlockRun::of({birth, extent.start}, extent.sectors, twinned); }
  // What it adds to SnapshotTotals::held_bytes() until it is taken in.
  uint64_t held_bytes() const { return was_shared ? run().charge() : 0; }
};

// Thrown inside a transaction, to run it again once these are in memory.
struct Miss {
  // The way through a tree that was being followed.
  struct Place {
    WideRoot root;
    BlockIndex index;
  };

  std::vector<Location> blocks;
  Content content = Content::kMetadata;
  std::optional<Place> place{};
};

// The same, for packed blocks.
struct PackedMiss {
  Location location;
};

// One version of the files: the roots from which all of them are reached. The volume's other
// tables exist only in their present version.
struct View {
  const WideRoot& inode_table;
  const WideRoot& inode_bitmap;
  const WideRoot& orphans;

  static View of(const Snapshot& snapshot) {
    const SnapshotRecord& record = snapshot.record;
    return {record.inode_table, record.inode_bitmap, record.orphans_bitmap};
  }
};

// What a block's place in its tree implies for it.
struct BlockTraits {
  bool twinned = true;    // see twinning.hpp
  bool versioned = true;  // snapshots may hold it
};

class Transaction {
 public:
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  // Becomes the next checkpoint record.
  const CheckpointRecord& state() const { return state_; }
  const Totals& totals() const { return state_.totals; }
  Generation generation() const { return state_.generation + 1; }
  View live() const { return {state_.inode_table, state_.inode_bitmap, state_.orphans}; }

  // The live version, except while a snapshot is being received into that.
  View visible() const {
    const Snapshot* base = snapshots_.receive_base();
    return base != nullptr ? View::of(*base) : live();
  }
  const SnapshotSet& snapshots() const { return snapshots_; }
  // From the first snapshot on, the root's entry kSnapshotsName is spoken for.
  bool has_snapshots_directory() const { return state_.snapshots.last_number != 0; }
  // Whether a snapshot holds this block of the live files too.
  bool is_shared(const Pointer& pointer) const {
    return pointer.is_stored() && pointer.birth != kBirthOfSnapshotTables &&
           pointer.birth <= snapshots_.newest();
  }
  // Whether a block that dies may go on a list: a snapshot's, or that of stale forwards.
  bool lists_dead_blocks() const {
    return !snapshots_.kept().empty() || state_.snapshots.forwarded_through != 0;
  }

  // How many deferred frees, at the bottom of their stack, could not be read. Never stored.
  uint64_t unreadable_frees() const { return unreadable_frees_; }

  // Where the block behind `pointer` lies. Nowhere, unless the pointer is a stored one. It may
  // miss, once snapshots have shared blocks.
  Location locate(const Pointer& pointer) const;
  // The block behind a stored or dirty pointer. Throws EIO if it is damaged.
  const Block& read(const Pointer& pointer, Content content = Content::kMetadata) const;
  // The same for a packed pointer, which is that of its file's block `index`.
  BlockRef read_packed(const Pointer& pointer, BlockIndex index) const;
  PackedBlocks& packed() const { return *packed_; }
  // Null if it is not in memory, or is packed.
  BlockRef find(const Pointer& pointer) const;
  BlockRef find(const Location& location) const;
  bool is_cached(const Location& location) const { return cache_.holds(location); }
  void cache(const Location& location, BlockRef block, Content content) const;
  ListedInodes& listed_inodes() const { return listed_inodes_; }

  const DirtyBlocks& dirty() const { return dirty_; }
  const std::deque<UsageChange>& usage_changes() const { return usage_changes_; }

  // Notes how to undo a change to `bytes`, which lie in a dirty block or in state().
  void will_change(MutableBytes bytes);
  template <typename T>
  T& change(T& object) {
    will_change(std::as_writable_bytes(std::span(&object, 1)));
    return object;
  }
  CheckpointRecord& state() { return state_; }
  Totals& edit_totals() { return state_.totals; }  // needs no will_change()
  uint64_t& edit_unreadable_frees() { return change(unreadable_frees_); }
  DirtyBlock& dirty_block(const Pointer& pointer) { return dirty_.edit(pointer); }

  // Makes `pointer` dirty, with a copy of its block, or with zeros for a hole. The caller has
  // already made the pointer's own block dirty.
  Block& make_dirty(Pointer& pointer, BlockTraits traits);
  Pointer add_dirty(DirtyBlock block);

  // Gives up the block behind `pointer`, of whatever kind. It never misses.
  void release(const Pointer& pointer, BlockTraits traits);
  void release(Extent extent);
  void claim(Extent extent, uint8_t temperature);
  void note_segment_closed(Sector segment, uint64_t overhead_sectors);

  void count_as_held(uint64_t bytes);
  void count_as_not_held(uint64_t bytes);

 private:
  friend class Irreversible;
  friend class ReadPass;
  friend class Store;

  struct Undo {
    MutableBytes place;
    size_t saved_at;
  };

  Transaction(const CheckpointRecord& state, Readers& readers, uint64_t idle_cache_bytes)
      : readers_(readers), state_(state), cache_(idle_cache_bytes), kept_totals_(state.totals) {}
  ~Transaction() = default;

  void add_usage_change(const UsageChange& change);

  Readers& readers_;
  PackedBlocks* packed_ = nullptr;
  CheckpointRecord state_;
  mutable BlockCache cache_;
  mutable ListedInodes listed_inodes_;
  DirtyBlocks dirty_;
  SnapshotSet snapshots_;
  std::deque<UsageChange> usage_changes_;
  uint64_t unreadable_frees_ = 0;

  // What this run has found damaged, and how to undo its changes.
  const std::vector<Location>* damaged_ = nullptr;
  Totals kept_totals_;
  size_t kept_usage_changes_ = 0;
  std::vector<Undo> undo_;
  std::vector<std::byte> saved_bytes_;
  std::vector<Pointer> added_;
  std::vector<Pointer> released_;
  std::vector<Sector> uncached_;
};

// For changes that the undo log does not cover: to the log, the usage table's sums, the journal's
// queue. A miss still runs the whole body again, on top of what stayed, so a body that takes this
// must be able to resume.
class Irreversible final : public Transaction {
 public:
  // Makes the changes so far permanent. References to stored blocks end here.
  void keep();
  // Takes back the changes since then.
  void undo();

  // For a block that is being given its address.
  DirtyBlock take_dirty(const Pointer& pointer) { return dirty_.remove(pointer); }
  DirtyBlocks& edit_dirty() { return dirty_; }
  std::deque<UsageChange>& edit_usage_changes() { return usage_changes_; }
  SnapshotSet& edit_snapshots() { return snapshots_; }

 private:
  friend class Store;

  Irreversible(const CheckpointRecord& state, Readers& readers, uint64_t idle_cache_bytes)
      : Transaction(state, readers, idle_cache_bytes) {}
};

// While it lives, no segment that a pointer seen so far leads to is reused.
class ReadPass {
 public:
  explicit ReadPass(const Transaction& tx) : readers_(tx.readers_), generation_(tx.generation()) {
    readers_.enter(generation_);
  }
  ReadPass(const ReadPass&) = delete;
  ReadPass& operator=(const ReadPass&) = delete;
  ~ReadPass() { readers_.leave(generation_); }

 private:
  Readers& readers_;
  Generation generation_;
};

// State outside the store that the store's lock guards. The undo log does not cover it.
template <typename T>
class Guarded {
 public:
  const T& in(const Transaction& /*tx*/) const { return value_; }
  T& edit(Irreversible& /*tx*/) { return value_; }

 private:
  T value_;
};

}  // namespace tracklfs::lfs
