#pragma once

#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <optional>

#include "lfs/format/records.hpp"

namespace lfs {

// Neighbouring blocks of a file, which are watched and moved together.
struct ReadObject {
  static constexpr uint64_t kBlocks = 32 * kKiB / kBlockBytes;

  InodeNumber inode;
  uint32_t generation = 0;
  BlockIndex first;

  static ReadObject holding(FileId file, BlockIndex index) {
    return {file.inode, file.generation, {round_down(index.value, kBlocks)}};
  }
  auto operator<=>(const ReadObject&) const = default;
};

// Finds the objects that are read most, with a recent and a hot list of bounded length. Safe from
// any thread.
class ReadTracker {
 public:
  // What an object costs in memory, on both lists together.
  static constexpr uint64_t kBytesPerPlace = 288;

  explicit ReadTracker(size_t places) : places_(places) {}

  // True if that made it hot.
  bool note_read(const ReadObject& object);
  bool is_hot(const ReadObject& object) const;

  // Objects that have turned hot, and have not been handed out yet.
  bool has_promotions() const;
  std::vector<ReadObject> take_promotions(size_t most);

 private:
  struct Entry {
    ReadObject object;
    uint32_t reads = 0;
    uint32_t epoch = 0;  // reads are halved for each one that passes
    bool hot = false;
  };
  using Queue = std::list<Entry>;  // the most recently read first

  uint32_t epoch() const;
  uint32_t reads_of(const Entry& entry) const;
  bool deserves_promotion(const Entry& entry) const;
  void trim(Queue& queue);

  const size_t places_;
  mutable std::mutex mutex_;
  uint64_t reads_ = 0;
  Queue recent_;
  Queue hot_;
  std::map<ReadObject, Queue::iterator> entries_;
  std::deque<ReadObject> promotions_;
};

}  // namespace lfs
