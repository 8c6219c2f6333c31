// The blocks that were written through a mapping, and that the volume refused at write-back. The
// kernel reports that once, and forgets it with the inode. This keeps it for the daemon's next
// fsync of the file, unless the blocks are written again first.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <span>

#include "lfs/types.hpp"

namespace tracklfs::fuse {

// Safe from any thread.
class LostWrites {
 public:
  // True unless the file had a loss to report already.
  bool note_lost(const lfs::Stat& file, std::span<const BlockIndex> blocks, int code);
  void note_written(const lfs::Stat& file, uint64_t offset, uint64_t length);
  // The errno value of the file's loss, which then counts as reported, or 0.
  int take(const lfs::Stat& file);

  bool empty() const { return entries_ == 0; }

 private:
  struct Loss {
    int code = 0;
    std::set<BlockIndex> blocks;
    bool has_unlisted_blocks = false;
  };
  using Losses = std::map<std::pair<InodeNumber, uint32_t>, Loss>;  // by number and incarnation

  void erase(Losses::iterator loss);

  std::mutex mutex_;
  Losses losses_;
  std::atomic<size_t> entries_ = 0;  // files and blocks
};

}  // namespace tracklfs::fuse
