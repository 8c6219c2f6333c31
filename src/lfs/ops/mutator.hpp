#pragma once

#include <functional>

#include "lfs/sync/syncer.hpp"
#include "lfs/upkeep/reaper.hpp"

namespace tracklfs::lfs {

// Brings back physical space. The cleaner is one.
class SpaceReclaimer {
 public:
  virtual ~SpaceReclaimer() = default;
  // Works for one round toward `headroom` (see Space), or beyond. False if that gained nothing.
  virtual bool reclaim_space(int64_t headroom) = 0;
};

// Runs the operations that change a volume, once there is space and memory for them.
class Mutator {
 public:
  enum class Admission {
    kOrdinary,
    kBulk,        // part of a heavy stream of writes, which waits first when space is short
    kRenaming,    // may overdraw the logical space a little
    kRepacking,   // may overdraw it by half as much as deletions under snapshots
    kFreeing,     // has logical space, unless snapshots keep too much of what it changes
    kSnapshot,    // changes the snapshot table, and always has logical space
    kReceiving,   // kOrdinary, but the only kind that may change the files during a receive
    kOptional,    // dropped rather than waited for
    kLastResort,  // kFreeing, where cleaning has failed: may use up the reserve
  };

  // While it lives, neither programs nor a receive can change the files.
  class Pause {
   public:
    explicit Pause(Mutator& mutator) : paused_(mutator.paused_) { paused_ = true; }
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause() { paused_ = false; }

   private:
    std::atomic<bool>& paused_;
  };

  Mutator(Parts& parts, Checkpointer& checkpointer, Syncer& syncer);

  // Runs `change` in a transaction, and undoes it if the result does not fit. Once it is sure to
  // stay, `finish` runs in the same transaction; it must not fail. `is_bulk` is asked once,
  // before the change, and may raise its admission to kBulk.
  void run(Admission admission, const std::function<void(Transaction&)>& change,
           const std::function<void(Irreversible&)>& finish,
           std::function<bool(const Transaction&)> is_bulk = {});
  // Applies and journals an operation. Returns the inode that lost its last name, if any.
  std::optional<InodeNumber> apply(
      Admission admission, const std::function<Operation(const Transaction&)>& draw_up,
      const std::function<void(Irreversible&, const Operation&)>& finish = {});

  // Frees up to `nodes` index nodes of deleted files, or as much of deleted snapshots. False once
  // nothing is left.
  bool free_deferred(uint64_t nodes) { return reaper_.free_deferred(nodes); }
  // The same for a caller without the upkeep mutex. If it stops for lack of room, the cleaner makes
  // some.
  bool free_making_room(uint64_t nodes);
  void free_everything();
  // Dirty data is charged in full, so whoever finds space lacking calls this before refusing.
  void compress_dirty_data();
  const Reaper& reaper() const { return reaper_; }

  void set_reclaimer(SpaceReclaimer* reclaimer) { reclaimer_ = reclaimer; }
  // Takes effect between transactions.
  void set_writable(bool writable);
  bool is_writable() const { return writable_ && !parts_.health.failed(); }
  TimePoint last_change() const { return last_change_; }

 private:
  // Which hard limits an operation found passed.
  struct Overload {
    bool dirty_data = false;
    bool unwritten = false;
    bool dirty_metadata = false;
    bool unsynced = false;
    bool records = false;
    bool usage_changes = false;
    bool flushing = false;  // see Packer::Flush

    bool operator==(const Overload&) const = default;
  };
  struct NoRoom {
    int64_t headroom;  // what the operation needs
    bool only_pacing;  // it has that, but is ahead of the cleaner
  };

  // The operation would fit once the pending frees are done.
  struct AwaitsFrees {};
  // Or it might once the dirty data, which is charged in full, has been compressed.
  struct AwaitsCompression {};
  struct Patience {
    bool for_frees;
    bool for_compression;
  };
  struct Charge {
    uint64_t blocks;
    uint64_t data_bytes;  // a part of those
  };
  // It would succeed, but is the first use of a feature.
  struct LacksFeature {
    uint64_t feature;
  };

  void require_writable(const Transaction& tx, Admission admission) const;
  void require_logical_space(const Transaction& tx, Admission admission, Charge before,
                             Patience patience) const;
  void admit(const Transaction& tx, Admission admission, bool paced, int64_t headroom_before);
  void announce_change(Irreversible& tx);
  Overload measure_load(const Transaction& tx, Admission admission) const;
  void throttle(const Overload& overload);
  bool reclaim_space(int64_t headroom);

  Parts& parts_;
  Checkpointer& checkpointer_;
  Syncer& syncer_;
  Reaper reaper_{parts_, checkpointer_};
  std::atomic<SpaceReclaimer*> reclaimer_ = nullptr;
  std::atomic<bool> writable_ = false;
  std::atomic<bool> paused_ = false;
  std::atomic<TimePoint> last_change_{};
};

}  // namespace tracklfs::lfs
