#include "maintenance/reserve.hpp"

#include <algorithm>

#include "base/quantity.hpp"
#include "cleaner/cleaner.hpp"
#include "lfs/io/fixed_area.hpp"
#include "raid/array.hpp"

namespace tracklfs::maintenance {
namespace {

// One mount's work. The log may have a head in a segment that is wanted, which only unmounting
// closes.
class Reserver {
 public:
  Reserver(device::BlockDevice& device, Clock& clock, std::span<const Extent> extents)
      : volume_(device, clock, {.journal = journal::JournalMode::kSequential}), extents_(extents) {}

  // Whether every segment is out of the way.
  bool run(const Progress& progress) {
    const std::vector<lfs::SegmentStatus> wanted = segments_in_the_way();
    if (const uint64_t lacking = blocks_lacking_for(wanted); lacking > 0) {
      volume_.close();
      fail(ENOSPC, "{}: the volume is too full; delete {} of files, and try again", name(),
           format_size(lacking * kBlockBytes));
    }
    // The empty ones go first, so that what is moved does not land in them.
    for (const lfs::SegmentStatus& segment : wanted) {
      drop_if_empty(segment.entry.extent());
    }
    for (size_t done = 0; done < wanted.size(); ++done) {
      if (!carry_on(progress, done, wanted.size())) {
        volume_.close();
        fail(EINTR, "{}: interrupted", name());
      }
      move_out_of(wanted[done].entry.extent());
      drop_if_empty(wanted[done].entry.extent());
    }
    const bool complete = segments_in_the_way().empty();
    volume_.close();
    return complete;
  }

 private:
  const std::string& name() const { return volume_.device().info().name; }

  std::vector<lfs::SegmentStatus> segments_over(Extent extent) {
    std::vector<lfs::SegmentStatus> found;
    // A segment may reach into the next page's range.
    for (uint64_t page = std::max<uint64_t>(segments_.page_of(extent.start), 1) - 1;
         page < segments_.pages() && segments_.page_start(page) < extent.end(); ++page) {
      std::ranges::copy_if(segments_.updated_page(page), std::back_inserter(found),
                           [&](const auto& each) { return each.entry.extent().overlaps(extent); });
    }
    return found;
  }

  std::vector<lfs::SegmentStatus> segments_in_the_way() {
    std::vector<lfs::SegmentStatus> found;
    for (const Extent extent : extents_) {
      std::ranges::copy(segments_over(extent), std::back_inserter(found));
    }
    return found;
  }

  uint64_t blocks_lacking_for(std::span<const lfs::SegmentStatus> segments) {
    uint64_t blocks = 0;
    for (const lfs::SegmentStatus& segment : segments) {
      blocks += segment.entry.sectors / kSectorsPerBlock;
    }
    return blocks - std::min(blocks, volume_.space().available_blocks);
  }

  void move_out_of(Extent extent) {
    if (segments_over(extent).empty()) {
      return;
    }
    // What waits to be freed counts as live, and cannot be moved.
    static constexpr uint64_t kNodesFreedAtOnce = 256;
    while (volume_.backlog().free_deferred(kNodesFreedAtOnce)) {
      cleaner_.lock_with_room(1);
    }
    // Moving a block may dirty as much metadata again.
    const std::unique_lock lock = cleaner_.lock_with_room(2 * extent.sectors / kSectorsPerBlock);
    for (lfs::SegmentStatus segment : segments_over(extent)) {
      if (segment.entry.is_copy()) {
        segment = segments_over({Sector{segment.entry.twin}, 1}).at(0);  // they empty together
      }
      if (!segment.open && !segment.entry.is_empty()) {
        cleaner_.empty({&segment.entry, 1},
                       volume_.relocator().reader().read_segment(segment.entry),
                       segments_.updated_space().watermarks.reserve);
      }
    }
  }

  void drop_if_empty(Extent extent) {
    const auto is_droppable = [&](const lfs::SegmentStatus& segment) {
      return segment.entry.extent() == extent && segment.entry.is_empty() && !segment.open;
    };
    if (std::ranges::none_of(segments_over(extent), is_droppable)) {
      return;
    }
    const auto without_it = [&](std::span<const lfs::SegmentStatus> segments, int64_t,
                                lfs::Generation) {
      std::vector<lfs::SegmentEntry> kept;
      for (const lfs::SegmentStatus& segment : segments) {
        if (!is_droppable(segment)) {
          kept.push_back(segment.entry);
        }
      }
      return std::optional(kept);
    };
    const std::unique_lock lock = cleaner_.lock_with_room(extent.sectors / kSectorsPerBlock);
    segments_.recut(std::max<uint64_t>(segments_.page_of(extent.start), 1) - 1, without_it);
  }

  lfs::Volume volume_;
  std::span<const Extent> extents_;
  lfs::Segments& segments_ = volume_.segments();
  const std::unique_ptr<cleaner::Policy> policy_ = cleaner::make_greedy_policy(1);
  cleaner::Cleaner cleaner_{volume_, *policy_};
};

}  // namespace

void reserve_extents(device::BlockDevice& device, Clock& clock, std::span<const Extent> extents,
                     const Progress& progress) {
  static constexpr unsigned kMaxMounts = 8;
  for (unsigned mounts = 0; mounts < kMaxMounts; ++mounts) {
    if (Reserver(device, clock, extents).run(progress)) {
      return;
    }
  }
  fail(EUCLEAN, "{}: some blocks cannot be moved out of the way; run fsck.lfs -y, and try again",
       device.info().name);
}

bool lacks_far_superblocks(device::BlockDevice& device, Clock& /*clock*/) {
  static constexpr Sector kFarEnough = sector_at(4 * kMiB);
  raid::Array* array = raid::as_array(device);
  const uint64_t features = lfs::load_superblock(device, false).read_only_features;
  return (features & lfs::kFeatureFarSuperblocks) == 0 &&
         (array == nullptr || array->member_set().front({}) < kFarEnough);
}

void add_far_superblocks(device::BlockDevice& device, Clock& clock, const Progress& progress) {
  lfs::Superblock super = lfs::load_superblock(device, true);
  super.read_only_features |= lfs::kFeatureFarSuperblocks;
  reserve_extents(device, clock, super.reserved_extents(), progress);
  lfs::update_superblocks(device, super);
}

}  // namespace tracklfs::maintenance
