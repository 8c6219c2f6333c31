#pragma once

#include <list>
#include <map>
#include <tuple>
#include <vector>

#include "lfs/io/streak.hpp"
#include "lfs/ops/sweep.hpp"

namespace tracklfs::lfs {

// Reads that have followed one another in a file, and what has been fetched for the next.
struct Scan {
  // A run this long is more than a look at a file's header.
  static constexpr uint64_t kMinBlocks = 32;

  struct Request {
    BlockIndex end;
    uint64_t sectors;
  };

  uint64_t serial = 0;
  FileId file;
  BlockIndex next;
  uint64_t run_blocks = 0;  // read in sequence so far
  bool finished = false;    // at the end of the file

  BlockIndex planned;              // the end of what has been asked for
  std::vector<Request> pending{};  // those that it has yet to pass
  Sector line_end{};
  uint64_t packing = 1;  // how many of its blocks the line has lately had in one block's space
  Streak streak{};

  uint64_t strays = 0;  // in the last sweep, and met beyond it
  Sweep sweep{};        // the last
  bool sweeping = false;

  bool is_under_way() const { return run_blocks >= kMinBlocks && !finished; }
  uint64_t held_sectors() const;
};

// A bounded number of scans, and of reads that may become one. The store's lock guards it.
class ScanTable {
 public:
  static constexpr size_t kMaxScans = 2048;

  // A copy of the one that `range` continues, or a new one.
  Scan continued_by(FileId file, BlockRange range) const;
  // Stores it, after a read of so many blocks.
  void put(Scan scan, uint64_t blocks, TimePoint now);
  // Scans count as stopped after a long pause, or once others have read `patience_blocks`.
  void retire_stopped(uint64_t patience_blocks, TimePoint now);
  void end_sweep(uint64_t serial, const Sweep& sweep);

  // Of the scans under way, but for the one with this serial.
  struct Rivals {
    uint64_t count;
    uint64_t held_sectors;
  };
  Rivals rivals_of(uint64_t serial) const;
  uint64_t held_sectors() const { return held_sectors_; }

 private:
  // Only a scan that is under way, or has just finished, is expected to come out of order.
  enum class Order { kStrict, kLoose };
  using Key = std::tuple<Order, InodeNumber, BlockIndex, uint64_t>;
  struct Entry {
    Scan scan;
    Order order;
    bool active;
    uint64_t seen_at;  // blocks_read_ at its last read
    TimePoint seen;

    Key key() const { return {order, scan.file.inode, scan.next, scan.serial}; }
  };
  using Queue = std::list<Entry>;  // the most recently read first

  void insert(Entry entry);
  Entry remove(Queue::iterator entry);

  Queue active_;
  Queue others_;  // kept apart, lest random reads push out the scans
  std::map<Key, Queue::iterator> by_place_;
  std::map<uint64_t, Queue::iterator> by_serial_;
  uint64_t held_sectors_ = 0;  // by the active
  uint64_t blocks_read_ = 0;
};

}  // namespace tracklfs::lfs
