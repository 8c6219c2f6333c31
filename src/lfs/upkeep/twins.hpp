#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "lfs/parts.hpp"

namespace tracklfs::lfs {

// The second copies of metadata. It reads one when the first has failed, and remembers the bad
// copies until their pair of segments has been emptied. Call it outside transactions, from any
// thread.
class Twins {
 public:
  // From now on the parts' reader falls back on this.
  explicit Twins(Parts& parts);
  Twins(const Twins&) = delete;
  Twins& operator=(const Twins&) = delete;

  // Whether the volume has twins, and yet some metadata may have been written only once: before an
  // upgrade, or for lack of free segments.
  bool has_singles();
  // How many blocks of files would have to go for the volume to have room for twins.
  uint64_t room_lacking();

  // Where the second copy of a sector lies, if it has one.
  std::optional<Sector> twin_of(Sector original);
  // One of the two copies of what lies at `original` is bad.
  void note_bad_copy(Sector original, Sector twin);
  uint64_t bad_copies() const;

  // The original of a pair that has a bad copy, after closing it to the log. Hold the upkeep mutex,
  // and find the volume writable.
  std::optional<SegmentEntry> next_bad_pair();
  // Once a checkpoint holds the new copies of its blocks.
  void note_restored(Extent original);

 private:
  std::shared_ptr<Block> read_twin(const Location& location);
  std::shared_ptr<Block> read_from_known_pair(const Location& location);
  std::optional<SegmentEntry> find_segment(Sector sector);
  std::optional<Pointer> first_missing(const Transaction& tx, uint64_t page) const;
  std::shared_ptr<Block> read_usage_block(const Pointer& pointer);
  std::shared_ptr<Block> read_at(Sector twin, const Location& location);

  Parts& parts_;
  mutable std::mutex mutex_;
  std::map<Sector, Sector> bad_copies_;  // from the original's address to its twin's
  // The originals whose copies have had to serve, by their ends.
  std::map<Sector, SegmentEntry> failed_originals_;
};

}  // namespace tracklfs::lfs
