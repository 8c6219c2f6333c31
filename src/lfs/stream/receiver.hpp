#pragma once

#include "lfs/format/cluster.hpp"
#include "lfs/format/stream.hpp"
#include "lfs/ops/mutator.hpp"
#include "lfs/stream/name_ledger.hpp"

namespace tracklfs::lfs {

// Applies a stream's frames to the live files, during a receive. It trusts none of them: a stream
// that gets through finish() has left a volume that fsck.lfs finds clean.
class Receiver {
 public:
  Receiver(Parts& parts, Mutator& mutator, FrameReader& stream, Generation receive)
      : parts_(parts), mutator_(mutator), stream_(stream), receive_(receive) {}

  // Of the frame that the stream is at.
  void apply(FrameType type);
  void finish();

 private:
  void change(const std::function<void(Transaction&)>& body);
  Inode stored_inode(InodeNumber number);
  InodeNumber next_inode(uint64_t number);
  void free_inode(InodeNumber number);
  void receive_inode();
  void check_inode(const InodeFrame& frame, const Inode& old) const;
  void receive_extras();
  void receive_xattrs();
  void receive_compression();
  void receive_data();
  void receive_cluster();
  void store_cluster(BlockIndex first, const Cluster& cluster);
  void receive_range(bool reserve);
  void receive_entry(bool add);
  void require_no_cycle();

  Parts& parts_;
  Mutator& mutator_;
  FrameReader& stream_;
  const Generation receive_;
  InodeNumber number_;  // the one that the frames are about
  uint32_t type_ = 0;   // its S_IFMT bits; none after it was freed
  uint64_t size_ = 0;
  NameLedger ledger_;
  Compressor compressor_;
  std::vector<InodeNumber> placed_directories_;  // new or moved, in order
};

}  // namespace tracklfs::lfs
