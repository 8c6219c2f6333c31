#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "lfs/format/inode.hpp"
#include "lfs/format/snapshot.hpp"

namespace tracklfs::lfs {

struct Snapshot {
  size_t slot = 0;  // in the table
  SnapshotRecord record{};

  Generation generation() const { return record.generation; }
};

// The snapshot table, all of it in memory. What it returns lasts until the next change.
class SnapshotSet {
 public:
  using ByGeneration = std::map<Generation, Snapshot>;

  // Those whose files can be read, and by slot those that only have a list left to drain.
  const ByGeneration& kept() const { return kept_; }
  const std::map<size_t, Snapshot>& draining() const { return draining_; }

  // A block of the live files is shared if it was born by this generation. 0 without snapshots.
  Generation newest() const { return kept_.empty() ? 0 : kept_.rbegin()->first; }
  // These are null if there is none.
  const Snapshot* first_from(Generation generation) const;
  const Snapshot* last_before(Generation generation) const;
  const Snapshot* numbered(SnapshotNumber number) const;
  const Snapshot* named(std::string_view name) const;
  const Snapshot* receive_base() const;

  std::optional<size_t> free_slot() const;
  SnapshotNumber free_number_after(SnapshotNumber last) const;

  // The slots that are taken, or spoken for.
  size_t size() const { return kept_.size() + draining_.size() + (expects_one_ ? 1 : 0); }
  // Whether draining has met damage, and waits for another try.
  bool has_unreadable_lists() const { return unreadable_lists_; }
  // Stands for the directory in which they appear.
  const Inode& directory() const { return directory_; }

  // Replaces whatever had that slot. False, with nothing changed, if it clashes with another.
  bool put(const Snapshot& snapshot, Timestamp now);
  void expect_one(bool expects) { expects_one_ = expects; }
  void set_unreadable_lists(bool unreadable) { unreadable_lists_ = unreadable; }

 private:
  void forget(size_t slot);

  ByGeneration kept_;
  std::map<size_t, Snapshot> draining_;
  std::map<size_t, Generation> kept_slots_;
  std::unordered_map<SnapshotNumber, Generation> numbers_;
  bool expects_one_ = false;
  bool unreadable_lists_ = false;
  Inode directory_{.mode = S_IFDIR | 0555, .links = 2, .parent = 1};
};

}  // namespace tracklfs::lfs
