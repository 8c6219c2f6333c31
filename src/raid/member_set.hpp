// Which drives make up an array, and the labels that say so. Safe from any thread.
//
// No write that a member missed is acknowledged before the others' labels say that it has failed.
// A member is given up only if the rest hold everything: after that, failures are the caller's.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <set>

#include "raid/chunk_plan.hpp"
#include "raid/label.hpp"
#include "raid/member_batch.hpp"

namespace tracklfs::raid {

struct MemberStatus : ErrorCounts {
  std::string name;  // empty if it has not been seen since the array was opened
  MemberState state = MemberState::kActive;
};

class MemberSet {
 public:
  // `drives` is in the label's order, with null for those that are missing. Nothing is written
  // until the first prepare_to_write().
  MemberSet(ArrayLabel label, StripeMap map, std::vector<Drive> drives, bool read_only);

  size_t size() const { return size_; }
  bool read_only() const { return read_only_; }
  // Once every drive is writable.
  void allow_writing() { read_only_ = false; }
  // A resize makes a new one. Those from before last, and agree with it where both have stripes.
  const StripeMap& map() const { return *map_; }
  bool is_mirror() const { return map().level() == Level::kMirror; }
  // Where on each member an address of the mirrored part lies.
  Sector front(Sector address) const { return as_opened_.front(address); }
  ArrayLabel label() const;
  std::vector<MemberStatus> statuses() const;
  // A member that is not active, if there is one. Of several, the one that is being rebuilt.
  std::optional<size_t> lacking() const;
  // Whether the other active members hold everything.
  bool can_spare(size_t member) const;

  // Null if the member may not be used for that.
  Drive readable(size_t member) const;
  Drive writable(size_t member) const;
  // What takes that member's writes and flushes: it, and its successor. Either may be null.
  std::array<Drive, 2> writers(size_t member) const;

  // Comes before every write. False if the labels could not be brought up to date.
  [[nodiscard]] bool prepare_to_write();
  // The same, for writing back what was healed. False also while repairs are off.
  [[nodiscard]] bool prepare_to_repair() { return repairing_ && prepare_to_write(); }
  void set_repairing(bool repairing) { repairing_ = repairing; }
  bool repairing() const { return repairing_ && !read_only_; }
  // Comes after every batch of writes or flushes, and drops a member that failed. False if the
  // batch may not be acknowledged.
  [[nodiscard]] bool record_results(const MemberBatch& batch);

  // Counts the error, and drops the member if its label has gone too.
  void note_read_error(size_t member);
  // Drops a member that no longer shows a label: it has died, or has been overwritten.
  void examine(size_t member);
  // Drops a member that has been pulled. It sends no request to any drive.
  void drop_detached();
  // `culprit` is the member whose fault it was, where that is known.
  void count_repair(std::optional<size_t> culprit, uint64_t blocks);
  // Brings the counts in the labels up to date, unless that would be this opening's first write.
  // False if the labels could not be written.
  bool store_counts();
  void clear_counts();
  // Of all drives that have been members since the array was opened.
  uint64_t repaired_blocks() const { return repaired_blocks_; }
  // Notes a block of a mirror of which a copy is bad, and stays so as repairs are off.
  void note_unrepaired(Sector block);
  uint64_t unrepaired_blocks() const;
  void forget_unrepaired();

  // Moves the labels to the newest version, with far copies where there is room.
  void upgrade_labels();
  // Gives a whole mirror another map, and has each member end at `member_bytes`, or where it does
  // now. No request may be for addresses that only one of the two maps has.
  void resize(StripeMap resized, std::optional<uint64_t> member_bytes);
  // Gives a whole array this UUID and a new identity, so that no copy of it passes for it.
  void rename(const Uuid& uuid);

  // Takes back a drive whose rebuild was interrupted. False if it has missed writes since.
  bool readmit(const Drive& drive);
  // A mirror's member that was absent while it was written, and is back. It is kept open, and
  // untouched, until it is taken back or another drive gets its place.
  void note_returning(size_t member, const Drive& drive);
  Drive returning(size_t member) const;
  // Takes back a mirror's member that lacks only what was written in `generation` of the volume,
  // or later, to be rebuilt. No write may be in flight, and no other member be rebuilding.
  void take_back(size_t member, const Drive& drive, uint32_t generation);
  // From now on, the members that a mirror lacks need all of it.
  void rule_out_catching_up();
  // Gives the place of the member that is lacking to `drive`. No write may be in flight.
  void replace(const Drive& drive, const std::optional<ChunkPlan>& plan);
  // All in use below `until` is durable on `drive`; with none, it is now an active member.
  void record_rebuilt(const Drive& drive, std::optional<Sector> until);

  // A drive that is being filled to take a member's place. There is at most one, and nothing relies
  // on it: it is given up if a write to it fails, or this opening writes without it.
  struct Successor {
    size_t member = 0;
    Drive drive;  // null if there is none
    Sector copied_until;
  };
  Successor successor() const;
  // Overwrites `drive`, and gives up any other successor. No write may be in flight.
  void enrol_successor(size_t member, const Drive& drive, const std::optional<ChunkPlan>& plan);
  // Takes back a successor, unless it has missed writes.
  void readmit_successor(const Drive& drive);
  // All in use below `until` is durable on the successor.
  void record_copied(Sector until);
  // Makes it the member. Returns the drive that was, if that had not failed. No write may be in
  // flight.
  Drive promote_successor();

 private:
  static void require_labels(bool written);
  Successor require_successor() const;
  void drop_successor();
  void drop_failed_successor(const MemberBatch& batch);
  std::optional<size_t> find_lacking() const;
  bool could_do_without(std::span<const size_t> members) const;
  bool counts_are_stored() const;
  bool drop_failed(const MemberBatch& batch);
  Drive drop(size_t member);
  void log_drop(const Drive& drive, std::string_view cause) const;
  void drop_if_spare(size_t member, const Drive& drive, std::string_view cause);
  void admit(size_t member, const Drive& drive, const ArrayLabel& next);
  void vacate(size_t member);
  void write_labels_or_fail();
  bool write_labels(uint64_t epoch_step);
  bool publish();

  const size_t size_;
  const ArrayLabel as_opened_;
  std::deque<StripeMap> maps_;
  std::atomic<const StripeMap*> map_;
  std::atomic<bool> read_only_;
  std::atomic<bool> repairing_ = true;
  std::atomic<uint64_t> repaired_blocks_ = 0;

  // Held while labels are written. Only writes that depend on those labels wait for it.
  std::mutex label_mutex_;
  std::atomic<bool> announced_ = false;    // the labels show that this opening has written
  std::atomic<bool> unpublished_ = false;  // a member has been dropped that they still list

  mutable std::mutex mutex_;
  ArrayLabel label_;
  std::vector<Drive> drives_;
  std::vector<MemberStatus> statuses_;
  std::map<size_t, Drive> returning_;
  Drive successor_;                     // label_ names it
  ArrayLabel::Member successor_entry_;  // in its own label
  std::set<Sector> unrepaired_;
};

}  // namespace tracklfs::raid
