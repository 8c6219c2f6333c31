#pragma once

#include "base/progress.hpp"
#include "lfs/stream/frame_queue.hpp"

namespace tracklfs::lfs {

// Writes the frames that turn one snapshot's files into another's, inode by inode.
class Sender {
 public:
  Sender(Comparison& comparison, FrameQueue& queue, StreamForm form, std::function<void()> report)
      : comparison_(comparison), queue_(queue), form_(form), report_(std::move(report)) {}

  void send(const InodePair& pair);

 private:
  void send_attributes(const InodePair& pair, bool is_new);
  void send_entries(FrameType type, const Inode& one, const Inode& other);
  void send_contents(InodeNumber number, const Inode& before, const Inode& after);
  void send_blocks(InodeNumber number, Entries before, const Inode& after, BlockIndex from,
                   BlockIndex end);
  void send_range(FrameType type, BlockIndex first, BlockIndex end);

  Comparison& comparison_;
  FrameQueue& queue_;
  const StreamForm form_;
  std::function<void()> report_;  // throws to stop
};

}  // namespace tracklfs::lfs
