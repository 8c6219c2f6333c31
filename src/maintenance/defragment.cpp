#include "maintenance/defragment.hpp"

#include "maintenance/file_walk.hpp"
#include "maintenance/stretches.hpp"

namespace tracklfs::maintenance {
namespace {

class Defragmenter {
 public:
  Defragmenter(lfs::Volume& volume, cleaner::Cleaner& cleaner, const Progress& progress)
      : volume_(volume), cleaner_(cleaner), progress_(progress) {}

  DefragmentResult run(InodeNumber top) {
    cleaner_.lock_with_room(0);
    const lfs::Stat stat = volume_.inodes().stat(top);
    total_bytes_ = S_ISREG(stat.mode) ? stat.sectors * kSectorBytes : 0;
    walk_files(volume_, top, [this](const lfs::Stat& each) {
      if (S_ISREG(each.mode)) {
        rewrite({each.inode, each.incarnation});
        ++result_.files;
      }
      return report();
    });
    if (result_.moved_bytes > 0) {
      const std::unique_lock lock = cleaner_.lock_with_room(0);
      volume_.checkpoint(lfs::CheckpointReason::kUpkeep);
    }
    return result_;
  }

 private:
  bool report() {
    const uint64_t total = total_bytes_ == 0 ? 0 : std::max(total_bytes_, seen_bytes_);
    stopped_ = stopped_ || !carry_on(progress_, seen_bytes_, total);
    return !stopped_;
  }

  void rewrite(lfs::FileId file) {
    volume_.relocator().place_data(file.inode);
    for (std::optional<BlockIndex> next = BlockIndex{0}; next && report();) {
      const auto segment_blocks = static_cast<uint64_t>(volume_.segments().space().segment);
      const std::vector<lfs::LiveBlock> stretch =
          volume_.relocator().find_in_file(file, next, kSegmentsPerStretch * segment_blocks);
      seen_bytes_ += bytes_in(stretch);
      if (is_scattered(stretch, segment_blocks)) {
        move(stretch);
      }
    }
  }

  void move(std::span<const lfs::LiveBlock> stretch) {
    while (!stretch.empty() && report()) {
      const auto part = stretch.first(std::min(stretch.size(), kBlocksMovedAtOnce));
      stretch = stretch.subspan(part.size());
      const std::unique_lock lock = cleaner_.lock_with_room(divide_up(bytes_in(part), kBlockBytes));
      const int64_t floor = volume_.segments().space().watermarks.reserve;
      result_.moved_bytes += move_in_order(volume_, find_again(volume_, part), floor);
    }
  }

  lfs::Volume& volume_;
  cleaner::Cleaner& cleaner_;
  const Progress& progress_;
  uint64_t seen_bytes_ = 0;
  uint64_t total_bytes_ = 0;
  bool stopped_ = false;
  DefragmentResult result_;
};

}  // namespace

DefragmentResult defragment(lfs::Volume& volume, cleaner::Cleaner& cleaner, InodeNumber top,
                            const Progress& progress) {
  return Defragmenter(volume, cleaner, progress).run(top);
}

}  // namespace tracklfs::maintenance
