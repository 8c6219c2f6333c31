#pragma once

#include "lfs/ops/run_finder.hpp"
#include "lfs/ops/scan_table.hpp"

namespace tracklfs::lfs {

// A stretch of a file that a scan has read to its end, and what its strays cost that scan, in the
// sectors that could have been streamed meanwhile.
struct ScatteredStretch {
  FileId file;
  BlockRange range;
  uint64_t loss = 0;
};

// Recognises sequential readers, and plans their next requests: each within one segment, so within
// one track, and one always queued behind the other. Strays are left to sweeps.
class ReadAhead {
 public:
  struct Plan {
    std::vector<AheadRequest> requests;  // to start before the read
    std::optional<SweepOrder> sweep;     // for sweep(), after it
    std::optional<ScatteredStretch> passed;
  };

  explicit ReadAhead(Parts& parts) : parts_(parts) {}

  // What to fetch, given that `range` of the file is wanted now. Last in the transaction.
  Plan plan(Irreversible& tx, InodeNumber number, const Inode& inode, BlockRange range);
  // These run outside transactions.
  void sweep(const SweepOrder& order);
  void drop_abandoned();

 private:
  // How one scan may use the windows' memory. All but `requests` and `nodes` are blocks.
  struct Stride {
    uint64_t request;  // the most in one
    uint64_t lead;     // how far to plan beyond the reader, in the file
    uint64_t room;     // what its rivals have left
    uint64_t sweep;    // for strays; zero if it does not sweep
    size_t requests;   // the most that are pending
    uint64_t nodes;    // of the index, to fetch at once
  };

  Stride stride_of(const Transaction& tx, const Scan& scan, BlockRange range) const;
  std::vector<AheadRequest> extend(const Transaction& tx, Scan& scan, const Stride& stride,
                                   const Inode& inode, BlockRange range);
  // The request that holds block `index`, unless none is needed. Moves `index` past it.
  std::optional<AheadRequest> request_from(const Transaction& tx, RunFinder& finder, Scan& scan,
                                           const Stride& stride, BlockIndex& index);
  SweepOrder order_sweep(const Transaction& tx, const Scan& scan, const Stride& stride,
                         const Inode& inode) const;
  void retire_stopped(TimePoint now);

  Parts& parts_;
  ScanTable scans_;
};

}  // namespace tracklfs::lfs
