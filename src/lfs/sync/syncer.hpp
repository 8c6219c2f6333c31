#pragma once

#include "lfs/format/records.hpp"
#include "lfs/sync/checkpointer.hpp"

namespace tracklfs::lfs {

// Makes writes durable through the journal. A little data travels in the records. More is written
// to segments and flushed first, and the records point to it. Call it outside transactions.
class Syncer {
 public:
  Syncer(Parts& parts, Checkpointer& checkpointer);

  // Commits this file's data, and every change to names and attributes so far.
  void sync_file(InodeNumber inode);
  // The same for all files. The second also has the space of compressed data counted as it is.
  void commit_all();
  void sync_all();
  // Commits the records so far.
  void commit();
  // Puts the file's data into the record stream, ahead of whatever comes next.
  void record_data(InodeNumber inode);

  // Starts the commit timer and the checkpoint's, unless they are running. True if one was not.
  bool note_change();
  // When commit_all() should begin, to keep the commit interval.
  std::optional<TimePoint> deadline() const;
  // A crash that takes the journal device with it loses all since the last checkpoint, so on such
  // a volume a change does not wait long for one. The second writes it, if it is due.
  std::optional<TimePoint> checkpoint_deadline() const;
  bool checkpoint_if_overdue();
  // On a volume with compression, dirty data does not wait long for its place either.
  bool note_data_to_compress();
  std::optional<TimePoint> compression_deadline() const;
  bool compress_if_overdue();

 private:
  struct Draft {
    InodeNumber inode;
    uint64_t revision = 0;
    std::vector<std::string> records;
  };
  enum class Transport { kImmediate, kIndirect };

  void place_compressed();
  // Records the writes up to number `through`. True if all could be immediate writes.
  bool record(std::vector<InodeNumber> files, uint64_t through);
  bool try_immediate(std::vector<InodeNumber>& files, uint64_t through);
  bool try_indirect(const std::vector<InodeNumber>& files);
  Draft draft(const Transaction& tx, InodeNumber number, Transport transport);
  void append(Irreversible& tx, Draft& draft, uint64_t through);

  Parts& parts_;
  Checkpointer& checkpointer_;
  const uint64_t max_immediate_blocks_;
  std::atomic<TimePoint> changed_at_{TimePoint::max()};
  std::atomic<TimePoint> unsaved_since_{TimePoint::max()};
  std::atomic<TimePoint> unpacked_since_{TimePoint::max()};
};

}  // namespace tracklfs::lfs
