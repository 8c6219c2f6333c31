#include "maintenance/resize.hpp"

#include <algorithm>

#include "base/quantity.hpp"
#include "lfs/mkfs.hpp"
#include "maintenance/vacate.hpp"
#include "raid/mirror_size.hpp"

namespace tracklfs::maintenance {
namespace {

// Where the volume would end if it took `bytes` of its device or of each member, or else all.
Sector end_with(lfs::Volume& volume, std::optional<uint64_t> bytes) {
  raid::Array* mirror = raid::as_array(volume.device());
  const Sector end = mirror != nullptr ? raid::mirror_end_with(*mirror, bytes)
                                       : sector_at(bytes.value_or(volume.device().measure()));
  return {round_down(std::min(end.value, lfs::kMaxVolumeSectors),
                     volume.superblock().write_unit_bytes / kSectorBytes)};
}

uint64_t bytes_taken_by(lfs::Volume& volume) {
  raid::Array* mirror = raid::as_array(volume.device());
  return mirror != nullptr ? raid::member_bytes_in_use(*mirror)
                           : volume.shape().volume_sectors * kSectorBytes;
}

class Resize {
 public:
  Resize(lfs::Volume& volume, cleaner::Cleaner& cleaner, std::optional<uint64_t> bytes,
         const Progress& progress)
      : volume_(volume), cleaner_(cleaner), bytes_(bytes), progress_(progress) {}

  void run() {
    require_device();
    if (end_ < old_end()) {
      finish_freeing(cleaner_);
      volume_.compress_dirty_data();
      require_room();
    } else {
      resize_device();
    }
    try {
      change_size();
    } catch (const Error&) {
      resizer_.release_limit();
      if (volume_.is_writable()) {
        fill_gaps({});
      }
      throw;
    }
    resizer_.release_limit();
    fill_gaps(progress_);
    if (end_ < old_end()) {
      resize_device();
    }
  }

 private:
  const std::string& name() const { return volume_.device().info().name; }
  Sector old_end() const { return {before_.volume_sectors}; }

  void require_device() const {
    if (mirror_ != nullptr) {
      raid::require_resizable(*mirror_, bytes_);
    } else if (const uint64_t has = volume_.device().measure(); bytes_ > has) {
      fail(ENOSPC, "{}: has only {} bytes ({}); enlarge the device or image first, or say max",
           name(), has, format_size(has));
    }
  }

  void resize_device() {
    const std::unique_lock lock = cleaner_.lock_with_room(0);
    if (mirror_ != nullptr) {
      raid::resize_mirror(*mirror_, bytes_);
    } else {
      volume_.device().use_size(volume_.device().measure());
    }
  }

  // Where a volume with that end may have no segment.
  std::vector<Extent> barred_by(Sector end) const {
    std::vector<Extent> extents = before_.resized(end.value).reserved_extents();
    if (end < old_end()) {
      extents.push_back({end, old_end() - end});
    }
    return extents;
  }

  uint64_t capacity_with(Sector end) const {
    return volume_.totals().capacity_blocks - resizer_.capacity_over(barred_by(end));
  }

  uint64_t pages_with(Sector end) const { return divide_up(end.value, before_.page_sectors); }

  uint64_t bytes_lacking_with(Sector end) const {
    const Sector least =
        before_.shape().segment_area.start +
        lfs::least_segment_area_bytes(volume_.totals().longest_segment_sectors) / kSectorBytes;
    return end < least ? (least - end) * kSectorBytes
                       : resizer_.lacking_for(capacity_with(end), pages_with(end)) * kBlockBytes;
  }

  // A byte more of the device gives less than a byte to files, so this never overshoots by much.
  uint64_t least_bytes() const {
    const uint64_t present = bytes_taken_by(volume_);
    for (uint64_t bytes = round_up(std::max(bytes_.value_or(0), kMiB), kMiB); bytes < present;) {
      const Sector end = end_with(volume_, bytes);
      const uint64_t lacking = end < old_end() ? bytes_lacking_with(end) : 0;
      if (lacking == 0) {
        return bytes;
      }
      bytes = round_up(bytes + lacking, kMiB);
    }
    return present;
  }

  void require_room() {
    if (bytes_lacking_with(end_) == 0) {
      capacity_ = capacity_with(end_);
      if (resizer_.limit_to(capacity_, pages_with(end_)) == 0) {
        return;
      }
    }
    const uint64_t least = least_bytes();
    fail(ENOSPC, "{}: the volume does not fit in {}; its least size is {} bytes ({}){}", name(),
         format_size(bytes_.value_or(volume_.device().measure())), least, format_size(least),
         volume_.has_snapshots() ? ", with its snapshots" : "");
  }

  // From the end down, so that the usage table's pages can go too.
  void vacate_tail() {
    const Extent tail{end_, old_end() - end_};
    const auto [first, end] = resizer_.pages_over(tail);
    for (uint64_t left = end; left > first;) {
      const uint64_t page = left - 1;
      vacate_page(volume_, cleaner_, page, tail,
                  [&] { return carry_on(progress_, end - left, end - first); });
      if (page >= pages_with(end_)) {
        const std::unique_lock lock = cleaner_.lock_with_room(0);
        if (!volume_.segments().page(page).empty()) {
          continue;  // aligning has cut a segment there meanwhile
        }
        resizer_.erase_page(page);
        resizer_.limit_to(capacity_, pages_with(end_));
      }
      --left;
    }
  }

  // Aligning may cut segments anew across a place that has just been vacated.
  void change_size() {
    const std::vector<Extent> barred = barred_by(end_);
    if (end_ < old_end()) {
      vacate_tail();
    }
    while (end_ != old_end()) {
      std::unique_lock lock = cleaner_.lock_with_room(0);
      if (resizer_.capacity_over(barred) == 0) {
        resizer_.set_size(end_.value);
        return;
      }
      lock.unlock();
      vacate(volume_, cleaner_, barred,
             [&](uint64_t, uint64_t) { return carry_on(progress_, 0, 0); });
    }
  }

  // Those that either size may have left. Where the size stays, a crash may have left any.
  void fill_gaps(const Progress& progress) {
    const uint64_t pages = volume_.shape().usage_pages;
    const uint64_t first = end_ == old_end() ? 0 : resizer_.first_unfinished_page();
    const auto fill = [&](uint64_t page) {
      const std::unique_lock lock = cleaner_.lock_with_room(0);
      resizer_.fill_page(page);
    };
    // Stopping here would leave the volume with less space than its size.
    for (uint64_t page = first; page < pages; ++page) {
      carry_on(progress, page - first, pages - first);
      fill(page);
    }
    const bool has_changed = volume_.shape().volume_sectors == end_.value;
    for (const Extent extent :
         (has_changed ? before_ : before_.resized(end_.value)).reserved_extents()) {
      for (auto [page, end] = resizer_.pages_over(extent); page < std::min(end + 1, first);
           ++page) {
        fill(page);
      }
    }
    const std::unique_lock lock = cleaner_.lock_with_room(0);
    volume_.checkpoint(lfs::CheckpointReason::kUpkeep);
  }

  lfs::Volume& volume_;
  cleaner::Cleaner& cleaner_;
  const std::optional<uint64_t> bytes_;
  const Progress& progress_;
  lfs::Resizer& resizer_ = volume_.resizer();
  raid::Array* const mirror_ = raid::as_array(volume_.device());
  const lfs::Superblock& before_ = volume_.superblock();
  const Sector end_ = end_with(volume_, bytes_);
  uint64_t capacity_ = 0;  // once it has shrunk
};

}  // namespace

ResizeResult resize_volume(lfs::Volume& volume, cleaner::Cleaner& cleaner,
                           std::optional<uint64_t> bytes, const Progress& progress) {
  const std::string& name = volume.device().info().name;
  if (const raid::Array* array = raid::as_array(volume.device());
      array != nullptr && !array->is_mirror()) {
    fail(ENOTSUP,
         "{}: is RAID-5, which keeps its size; make a new volume, and copy the files with lfsctl "
         "send and receive",
         name);
  }
  // One that was just interrupted may still be putting things in order.
  const std::unique_lock one_at_a_time(volume.resizer().mutex(), std::chrono::seconds(2));
  if (!one_at_a_time) {
    fail(EBUSY, "{}: is being resized already", name);
  }
  const uint64_t old_bytes = bytes_taken_by(volume);
  const uint64_t moved_before = volume.meter().totals().cleaner_written_bytes;
  Resize(volume, cleaner, bytes, progress).run();
  return {old_bytes, bytes_taken_by(volume),
          volume.meter().totals().cleaner_written_bytes - moved_before};
}

uint64_t unused_bytes(lfs::Volume& volume) {
  static constexpr uint64_t kWorthwhileBytes = 4 * kMiB;
  const raid::Array* array = raid::as_array(volume.device());
  if (array != nullptr && (!array->is_mirror() || array->degraded())) {
    return 0;
  }
  const Sector end{volume.shape().volume_sectors};
  const uint64_t bytes = (std::max(end_with(volume, std::nullopt), end) - end) * kSectorBytes;
  return bytes >= kWorthwhileBytes ? bytes : 0;
}

}  // namespace tracklfs::maintenance
