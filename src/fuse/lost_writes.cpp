#include "fuse/lost_writes.hpp"

namespace tracklfs::fuse {
namespace {

// Beyond so many files, it is only the kernel that tells an fsync.
constexpr size_t kMaxLosingFiles = 8192;
constexpr size_t kMaxLossEntries = 16384;

}  // namespace

bool LostWrites::note_lost(const lfs::Stat& file, std::span<const BlockIndex> blocks, int code) {
  const std::lock_guard lock(mutex_);
  const bool is_new = !losses_.contains({file.inode, file.incarnation});
  if (is_new && losses_.size() == kMaxLosingFiles) {
    return true;
  }
  Loss& loss = losses_[{file.inode, file.incarnation}];
  loss.code = code;
  entries_ += is_new ? 1 : 0;
  for (const BlockIndex block : blocks) {
    if (entries_ >= kMaxLossEntries) {
      loss.has_unlisted_blocks = true;
    } else if (loss.blocks.insert(block).second) {
      ++entries_;
    }
  }
  return is_new;
}

void LostWrites::note_written(const lfs::Stat& file, uint64_t offset, uint64_t length) {
  const std::lock_guard lock(mutex_);
  const auto found = losses_.find({file.inode, file.incarnation});
  if (found == losses_.end()) {
    return;
  }
  Loss& loss = found->second;
  const uint64_t end =
      offset + length < file.size ? offset + length : round_up(offset + length, kBlockBytes);
  for (BlockIndex block = block_at(round_up(offset, kBlockBytes)); block < block_at(end); ++block) {
    entries_ -= loss.blocks.erase(block);
  }
  if (loss.blocks.empty() && !loss.has_unlisted_blocks) {
    erase(found);
  }
}

int LostWrites::take(const lfs::Stat& file) {
  const std::lock_guard lock(mutex_);
  const auto found = losses_.find({file.inode, file.incarnation});
  if (found == losses_.end()) {
    return 0;
  }
  const int code = found->second.code;
  erase(found);
  return code;
}

void LostWrites::erase(Losses::iterator loss) {
  entries_ -= 1 + loss->second.blocks.size();
  losses_.erase(loss);
}

}  // namespace tracklfs::fuse
