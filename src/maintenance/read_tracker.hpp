#pragma once

#include <list>
#include <map>
#include <mutex>
#include <set>

#include "lfs/format/records.hpp"

namespace tracklfs::maintenance {

// Neighbouring blocks of a file, which are watched and moved together.
struct ReadObject {
  static constexpr uint64_t kBlocks = 32 * kKiB / kBlockBytes;

  InodeNumber inode;
  uint32_t incarnation = 0;
  BlockIndex first;

  static ReadObject holding(lfs::FileId file, BlockIndex index) {
    return {file.inode, file.incarnation, {round_down(index.value, kBlocks)}};
  }
  auto operator<=>(const ReadObject&) const = default;
};

// Finds the objects that are read most, with a recent and a hot list of bounded length. Safe from
// any thread.
//
// A write takes an object out of the band again, and a scan must seek to it and back. While these
// cost more than the reads of the hot objects gain, none counts as hot and none is promoted.
class ReadTracker {
 public:
  // What an object costs in memory, on both lists together.
  static constexpr uint64_t kBytesPerPlace = 352;

  explicit ReadTracker(size_t places) : places_(places) {}

  // True if there are promotions now, and were none. Successive reads of one object count as one.
  bool note_read(const ReadObject& object, bool in_band);
  // Both concern `first`, and the later objects of its file that begin before `end`.
  void note_scan(const ReadObject& first, BlockIndex end);
  void note_write(const ReadObject& first, BlockIndex end);
  bool is_hot(const ReadObject& object) const;
  // How many objects have left the hot list so far.
  uint64_t cooled() const;
  size_t places() const { return places_; }

  // Hot objects that were read outside the band, and have not been handed out since.
  bool has_promotions() const;
  std::vector<ReadObject> take_promotions(size_t most);

 private:
  struct Entry {
    ReadObject object;
    uint32_t reads = 0;
    uint32_t epoch = 0;  // reads are halved for each one that passes
    bool hot = false;
    uint8_t reads_until_promotion = 0;  // outside the band, while it is hot
  };
  using Queue = std::list<Entry>;  // the most recently read first

  uint32_t epoch() const;
  uint32_t reads_of(const Entry& entry) const;
  bool deserves_hot_list(const Entry& entry) const;
  void cool(Queue::iterator entry);
  void trim_lists();
  std::vector<Queue::iterator> entries_from(const ReadObject& first, BlockIndex end) const;
  void add_gain(int64_t reads);
  bool offers_promotions() const { return gain_ >= 0 && !promotions_.empty(); }

  const size_t places_;
  mutable std::mutex mutex_;
  uint64_t reads_ = 0;
  uint64_t cooled_ = 0;
  int64_t gain_ = 0;  // of having the hot objects in the band lately, in reads
  ReadObject last_;
  Queue recent_;
  Queue hot_;
  std::map<ReadObject, Queue::iterator> entries_;
  std::set<ReadObject> promotions_;  // all of them are hot
};

}  // namespace tracklfs::maintenance
