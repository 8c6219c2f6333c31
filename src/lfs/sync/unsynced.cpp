#include "lfs/sync/unsynced.hpp"

#include <algorithm>

namespace tracklfs::lfs {

const Unsynced::File& Unsynced::file(InodeNumber inode) const {
  static const File kNone;
  const auto found = files_.find(inode);
  return found == files_.end() ? kNone : found->second;
}

void Unsynced::note_write(InodeNumber inode, BlockRange range) {
  File& entry = files_[inode];
  if (entry.writes.empty()) {
    entry.revision = ++last_revision_;
  }
  entry.writes.push_back({range, ++last_write_});
  entry.blocks += range.end - range.first;
  ++writes_;
}

void Unsynced::note_record(InodeNumber inode) {
  if (const auto found = files_.find(inode); found != files_.end()) {
    found->second.revision = ++last_revision_;
  }
}

uint64_t Unsynced::revision(InodeNumber inode) const {
  return file(inode).revision;
}

bool Unsynced::has_writes_through(InodeNumber inode, uint64_t write) const {
  const std::vector<Write>& writes = file(inode).writes;
  return !writes.empty() && writes.front().number <= write;
}

std::vector<InodeNumber> Unsynced::files() const {
  std::vector<InodeNumber> inodes;
  inodes.reserve(files_.size());
  for (const auto& [inode, entry] : files_) {
    inodes.push_back(inode);
  }
  return inodes;
}

std::vector<BlockRange> Unsynced::ranges(InodeNumber inode) const {
  std::vector<Write> writes = file(inode).writes;
  std::ranges::sort(writes, {}, [](const Write& write) { return write.range.first; });
  std::vector<BlockRange> merged;
  for (const Write& write : writes) {
    if (!merged.empty() && write.range.first <= merged.back().end) {
      merged.back().end = std::max(merged.back().end, write.range.end);
    } else {
      merged.push_back(write.range);
    }
  }
  return merged;
}

uint64_t Unsynced::blocks(InodeNumber inode) const {
  return file(inode).blocks;
}

uint64_t Unsynced::memory_bytes() const {
  static constexpr uint64_t kBytesPerFile = 128;
  return files_.size() * kBytesPerFile + writes_ * sizeof(Write);
}

void Unsynced::forget_through(InodeNumber inode, uint64_t write) {
  const auto found = files_.find(inode);
  if (found == files_.end()) {
    return;
  }
  File& entry = found->second;
  auto kept = entry.writes.begin();
  for (; kept != entry.writes.end() && kept->number <= write; ++kept) {
    entry.blocks -= kept->range.end - kept->range.first;
    --writes_;
  }
  entry.writes.erase(entry.writes.begin(), kept);
  if (entry.writes.empty()) {
    files_.erase(found);
  }
}

void Unsynced::forget_all_through(uint64_t write) {
  for (const InodeNumber inode : files()) {
    forget_through(inode, write);
  }
}

}  // namespace tracklfs::lfs
