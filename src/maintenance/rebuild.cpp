#include "maintenance/rebuild.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "lfs/io/far_superblocks.hpp"
#include "maintenance/catch_up.hpp"

namespace tracklfs::maintenance {
namespace {

std::vector<Extent> in_use_on_page(lfs::Volume& volume, uint64_t page, lfs::Generation since) {
  try {
    std::vector<Extent> extents;
    for (const lfs::SegmentStatus& segment : volume.segments().updated_page(page)) {
      // An empty segment, which the last checkpoint may still need, no longer says when.
      if (!segment.free && (segment.entry.is_empty() || segment.entry.written >= since)) {
        extents.push_back(segment.entry.extent());
      }
    }
    return extents;
  } catch (const Error&) {
    // A page's last segment may reach into the next page's range.
    const Extent area = volume.shape().segment_area;
    const Sector start =
        std::clamp({page * volume.superblock().page_sectors}, area.start, area.end());
    return {{start, std::min(2 * volume.superblock().page_sectors, area.end() - start)}};
  }
}

raid::Array& array_under(lfs::Volume& volume) {
  raid::Array* array = raid::as_array(volume.device());
  invariant(array != nullptr, "only an array has members");
  return *array;
}

// Copying the journal may have overwritten commits that the new drive took meanwhile. The others
// have them, and after a checkpoint none is needed.
void outdate_commits(lfs::Volume& volume) {
  const std::lock_guard still_writable(volume.upkeep_mutex());
  if (volume.is_writable() && !volume.health().failed()) {
    volume.checkpoint(lfs::CheckpointReason::kRequest);
  }
}

// They lie where a single drive's do, so what was replaced would pass for a damaged volume.
void erase_superblocks(device::BlockDevice& drive) {
  try {
    lfs::erase_far_superblocks(drive);
    drive.write_durably(lfs::kSuperblockSectors[1], AlignedBuffer::zeroed(kBlockBytes).bytes());
  } catch (const Error& error) {
    log_message(Severity::kWarning, error.what());
  }
}

}  // namespace

std::vector<Extent> extents_in_use(lfs::Volume& volume, lfs::Generation since) {
  std::vector<Extent> merged;
  for (uint64_t page = 0; page < volume.shape().usage_pages; ++page) {
    for (const Extent extent : in_use_on_page(volume, page, since)) {
      if (merged.empty() || merged.back().end() < extent.start) {
        merged.push_back(extent);
      } else {
        merged.back().sectors = std::max(merged.back().end(), extent.end()) - merged.back().start;
      }
    }
  }
  for (const Sector place : volume.superblock().far_sectors()) {
    const Extent rows = lfs::rows_around(volume.device(), place);
    if (std::ranges::none_of(merged, [&](Extent extent) { return extent.contains(rows); })) {
      merged.insert(std::ranges::upper_bound(merged, rows), rows);
    }
  }
  return merged;
}

// A step is long enough that the revolution lost after it counts little. It is sized for the
// array's drives, so the clock ends it if the new one is slower.
raid::RebuildPace copying_pace(lfs::Volume& volume) {
  static constexpr uint64_t kMaxStepBytes = 256 * kMiB;
  static constexpr Duration kStepTime = std::chrono::milliseconds(500);
  const auto deadline = std::make_shared<TimePoint>();
  const auto should_yield = [&volume, deadline] {
    return volume.arm().fsyncs_are_coming() || volume.clock().now() > *deadline;
  };
  const auto run_in_turn = [&volume, deadline](const std::function<void()>& step) {
    const lfs::ArmScheduler::Turn turn = volume.arm().background_turn();
    *deadline = volume.clock().now() + kStepTime;
    step();
  };
  return {std::min(volume.superblock().streaming_bytes_per_second / 2, kMaxStepBytes), should_yield,
          run_in_turn};
}

raid::RebuildResult rebuild_member(lfs::Volume& volume, const raid::Drive& drive,
                                   const Progress& progress) {
  raid::Array& array = array_under(volume);
  take_back(array, drive);
  raid::begin_rebuild(array, drive);
  skip_the_journal(volume, array);
  const lfs::Generation since = array.member_set().label().changed_since;
  const bool can_checkpoint = volume.is_writable() && !volume.health().failed();
  const raid::RebuildResult result =
      raid::rebuild(array, extents_in_use(volume, since), progress, copying_pace(volume),
                    {.copy_again = array.is_mirror() && !can_checkpoint,
                     .before_joining = [&] { outdate_commits(volume); }});
  if (result.complete) {
    volume.note_new_member();
  }
  return result;
}

raid::RebuildResult replace_member(lfs::Volume& volume, const Progress& progress) {
  raid::Array& array = array_under(volume);
  const raid::RebuildResult result =
      raid::fill_successor(array, extents_in_use(volume), progress, copying_pace(volume));
  if (result.complete) {
    outdate_commits(volume);
    const raid::Drive retired = raid::finish_replacement(array);
    volume.note_new_member();
    if (retired && array.map().is_identity()) {
      erase_superblocks(*retired);
    }
  }
  return result;
}

}  // namespace tracklfs::maintenance
