#include "maintenance/file_walk.hpp"

#include <bitset>
#include <map>

#include "base/error.hpp"

namespace tracklfs::maintenance {
namespace {

class FileWalk {
 public:
  FileWalk(lfs::Volume& volume, const std::function<bool(const lfs::Stat&)>& visit)
      : volume_(volume), visit_(visit) {}

  void run(InodeNumber top) {
    enter(top);
    while (!directories_.empty() && !stopped_) {
      const InodeNumber directory = directories_.back();
      directories_.pop_back();
      unless_deleted([&] { enter_entries_of(directory); });
    }
  }

 private:
  static constexpr size_t kEntriesAtOnce = 256;
  static constexpr size_t kInodesPerSet = 1024;

  template <typename Work>
  static void unless_deleted(const Work& work) {
    try {
      work();
    } catch (const Error& error) {
      if (error.code() != ESTALE && error.code() != ENOENT && error.code() != ENOTDIR) {
        throw;
      }
    }
  }

  bool is_first_name_of(const lfs::Stat& file) {
    if (file.links <= 1) {
      return true;
    }
    auto seen = linked_[file.inode.value / kInodesPerSet][file.inode.value % kInodesPerSet];
    const bool is_first = !seen;
    seen = true;
    return is_first;
  }

  void enter(InodeNumber number) {
    const lfs::Stat stat = volume_.inodes().stat(number);
    if (S_ISDIR(stat.mode)) {
      directories_.push_back(number);
    } else if (!S_ISREG(stat.mode) || !is_first_name_of(stat)) {
      return;
    }
    stopped_ = !visit_(stat);
  }

  void enter_entries_of(InodeNumber directory) {
    for (uint64_t cookie = 0; !stopped_;) {
      auto entries = volume_.names().list(directory, cookie, kEntriesAtOnce);
      if (entries.empty()) {
        return;
      }
      cookie = entries.back().cookie;
      // Files that were made together lie together.
      std::ranges::sort(entries, {}, &lfs::DirectoryEntry::inode);
      for (const lfs::DirectoryEntry& entry : entries) {
        if (entry.name != "." && entry.name != ".." && entry.inode != lfs::kSnapshotsInode &&
            !stopped_) {
          unless_deleted([&] { enter(entry.inode); });
        }
      }
    }
  }

  lfs::Volume& volume_;
  const std::function<bool(const lfs::Stat&)>& visit_;
  std::vector<InodeNumber> directories_;
  std::map<uint64_t, std::bitset<kInodesPerSet>> linked_;  // a bit each, since they may be millions
  bool stopped_ = false;
};

}  // namespace

void walk_files(lfs::Volume& volume, InodeNumber top,
                const std::function<bool(const lfs::Stat&)>& visit) {
  FileWalk(volume, visit).run(top);
}

}  // namespace tracklfs::maintenance
