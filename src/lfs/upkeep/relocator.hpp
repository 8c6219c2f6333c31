#pragma once

#include "lfs/format/records.hpp"
#include "lfs/sync/checkpointer.hpp"
#include "lfs/upkeep/segment_reader.hpp"

namespace tracklfs::lfs {

// Finds live blocks and gives them new places. A move is not journalled: the old copy stays until a
// checkpoint holds the new one, so a crash merely undoes it.
//
// To read or move, hold Volume::upkeep_mutex(); to move, also find the volume writable.
class Relocator {
 public:
  // Where a block of data goes. Metadata goes to the next checkpoint.
  enum class Destination {
    kByAge,  // among survivors of its age
    kFastBand,
    kStream,  // behind the last block of its file
  };
  // Runs under the volume's lock.
  using Chooser = std::function<Destination(const LiveBlock&)>;

  enum class Outcome { kEmptied, kInUse, kStuck };

  Relocator(Parts& parts, Checkpointer& checkpointer)
      : parts_(parts), checkpointer_(checkpointer) {}

  // What `owner` names now, if that is stored. Its contents are not read.
  std::optional<LiveBlock> find(const Owner& owner);
  // Whether the live files or a snapshot still have it where it was found.
  bool is_in_place(const LiveBlock& block);
  // Whether a snapshot holds any of them too.
  bool is_any_shared(std::span<const LiveBlock> blocks);
  // The stored ones among a file's next `most` blocks, and each cluster once. Moves `next` past
  // them, or to nothing at the end of the file.
  std::vector<LiveBlock> find_in_file(FileId file, std::optional<BlockIndex>& next, uint64_t most);
  // Gives the file's dirty data its first place.
  void place_data(InodeNumber file);

  SegmentReader& reader() { return reader_; }

  // How many blocks moving these would write, with the metadata above them.
  uint64_t cost_of_moving(std::span<const LiveBlock> blocks);
  // Moves, in order, those that are intact and still live, and returns how many. It stops early
  // rather than take Space::cleaner_headroom() below `floor`.
  uint64_t move(std::span<const LiveBlock> blocks, const Chooser& destination_of, int64_t floor);
  // After moving what `victim` offered. One that offered nothing, and is still as full, holds only
  // damage: it is marked as stuck, and the cleaner passes it over.
  Outcome note_outcome(const SegmentEntry& victim, bool offered_blocks);

 private:
  HeadId head_for(Irreversible& tx, const LiveBlock& block, Destination destination);
  std::optional<HeadId> prepare_head(Irreversible& tx, const LiveBlock& block,
                                     const Chooser& destination_of);
  std::pair<Log::Slot, Pointer> copy(Irreversible& tx, const LiveBlock& block, HeadId head,
                                     Members members, Generation birth);
  // These return false if there is no room.
  bool forward_one(Irreversible& tx, const LiveBlock& block, const Chooser& destination_of);
  bool move_one(Irreversible& tx, const LiveBlock& block, const Chooser& destination_of);

  Parts& parts_;
  Checkpointer& checkpointer_;
  SegmentReader reader_{parts_};
};

}  // namespace tracklfs::lfs
