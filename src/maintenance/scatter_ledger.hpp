#pragma once

#include <list>
#include <map>
#include <mutex>
#include <optional>

#include "lfs/ops/read_ahead.hpp"

namespace tracklfs::maintenance {

// Adds up what scattering has cost the scans of each region of a file. A region is due once it has
// been scanned again, and the scans have lost as much time as rewriting it would take. So rewriting
// never costs more than has been lost already. Safe from any thread.
class ScatterLedger {
 public:
  static constexpr uint64_t kRegionBlocks = 256 * kMiB / kBlockBytes;
  static constexpr size_t kMaxRegions = 4096;

  // True if a region is due now, and none was.
  bool note(const lfs::ScatteredStretch& stretch);
  bool has_due() const;
  // The part of a due region that was scanned. The region then starts afresh.
  std::optional<lfs::ScatteredStretch> take_due();

 private:
  using Key = std::tuple<InodeNumber, uint32_t, uint64_t>;
  struct Region {
    Key key;
    lfs::ScatteredStretch seen;  // spans all its stretches, and has the sum of their losses
    uint64_t scanned_blocks = 0;
    bool due = false;
  };
  using Queue = std::list<Region>;  // the most recently scanned first

  void add(const lfs::ScatteredStretch& part);

  mutable std::mutex mutex_;
  Queue watched_;
  Queue due_;
  std::map<Key, Queue::iterator> regions_;
};

}  // namespace tracklfs::maintenance
