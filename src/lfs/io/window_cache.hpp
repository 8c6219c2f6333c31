#pragma once

#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "lfs/io/read_window.hpp"
#include "lfs/signal.hpp"

namespace tracklfs::lfs {

using WindowRef = std::shared_ptr<ReadWindow>;

// The windows that have been read ahead, within a budget. A window is spent once its reader has
// passed it. Those go first, and then the least recently used. Safe from any thread.
class WindowCache {
 public:
  // Names windows that are given up together.
  using Group = uint64_t;
  static constexpr Group kNoGroup = 0;

  // Rings `first_window` when it keeps a window and had none.
  WindowCache(uint64_t budget_bytes, Signal& first_window)
      : budget_bytes_(budget_bytes), first_window_(first_window) {}

  uint64_t budget_bytes() const { return budget_bytes_; }
  // What the scans under way have asked for. Far beyond that, windows must have been abandoned.
  void set_demand(uint64_t bytes) { demand_bytes_ = bytes; }
  uint64_t bytes() const { return bytes_; }

  // Null if none holds all of `extent`.
  WindowRef find(Extent extent);
  // Unlike a window from find(), whose last holder waits for the device, this never waits.
  bool holds(Extent extent);
  void keep(WindowRef window, Group group = kNoGroup);
  void spend(const ReadWindow& window);
  void spend(Group group);
  // Drops those that overlap `extent`.
  void forget(Extent extent);
  // Drops those that nobody has used since the last call. A slow scan may yet come to an unread
  // one, so while there is any demand those go only as far as they exceed it.
  void drop_unused();

 private:
  struct Entry {
    WindowRef window;
    Group group = kNoGroup;
    bool spent = false;
    bool used = true;
  };
  using Queue = std::list<Entry>;  // the most recent first
  using Index = std::multimap<Sector, Queue::iterator>;

  const Entry* touch(Extent extent);
  Index::iterator first_reaching(Sector sector);
  Index::iterator place_of(const ReadWindow& window);
  void mark_spent(Queue::iterator entry);
  // Dropping a window may wait for the device, so `dropped` must outlive the lock.
  Index::iterator drop(Index::iterator place, Queue& dropped);
  void trim(Queue& dropped);

  const uint64_t budget_bytes_;
  Signal& first_window_;
  std::atomic<uint64_t> demand_bytes_ = 0;
  std::mutex mutex_;
  Queue unread_;
  Queue spent_;
  Index by_start_;
  uint64_t longest_sectors_ = 0;  // of any window so far
  std::atomic<uint64_t> bytes_ = 0;
  uint64_t spent_bytes_ = 0;
};

}  // namespace tracklfs::lfs
