#pragma once

#include <functional>

#include "lfs/format/inode.hpp"
#include "lfs/log/log.hpp"

namespace lfs {

// Moves dirty blocks into the log, children before parents. Use it inside a transaction; it keeps
// the transaction's changes. An Error from it leaves the volume's memory unfit to be written.
class Placer {
 public:
  Placer(Store& store, UsageTable& usage, Log& log);

  // Without one, all data but streams shares a head.
  void set_placement(Placement* placement) { placement_ = placement; }
  HeadId head_for(const Arrival& arrival);

  // Data alone. The index nodes above it stay dirty.
  void place_data(InodeNumber number);
  void place_all_data();

  // Places every dirty block, so that the store's state is a whole checkpoint. Returns the slot for
  // that record's copy in the log.
  Log::Slot place_everything();

 private:
  using InodeVisitor = std::function<void(InodeNumber, Inode&)>;

  template <size_t kBytes, typename Visit>
  void visit_dirty(TreeRoot<kBytes>& root, const Owner& owner, const Visit& visit);
  template <typename Visit>
  void visit_dirty(MutableEntries entries, const Owner& parent, const Visit& visit);
  void visit_dirty_inodes(const InodeVisitor& visit);

  void place_data_of(InodeNumber number, Inode& inode);
  void place(Pointer& pointer, const Owner& owner, HeadId head);
  void place_in(const Log::Slot& slot, Pointer& pointer, const Owner& owner);
  void place_metadata();
  std::deque<Log::Slot> reserve_for_usage_table();

  Store& store_;
  UsageTable& usage_;
  Log& log_;
  Placement* placement_ = nullptr;
};

}  // namespace lfs
