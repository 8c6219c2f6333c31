#include "maintenance/rebuild.hpp"

#include <algorithm>

#include "lfs/io/far_superblocks.hpp"

namespace tracklfs::maintenance {
namespace {

std::vector<Extent> in_use_on_page(lfs::Volume& volume, uint64_t page) {
  try {
    std::vector<Extent> extents;
    for (const lfs::SegmentStatus& segment : volume.segments().updated_page(page)) {
      if (!segment.free) {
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

}  // namespace

// A step takes about half a second, in which the revolution that is lost after it counts little.
raid::RebuildPace copying_pace(lfs::Volume& volume) {
  static constexpr uint64_t kMaxStepBytes = 256 * kMiB;
  return {.step_bytes = std::min(volume.superblock().streaming_bytes_per_second / 2, kMaxStepBytes),
          .others_wait = [&volume] { return volume.arm().fsyncs_are_coming(); },
          .run_in_turn =
              [&volume](const std::function<void()>& step) {
                const lfs::ArmScheduler::Turn turn = volume.arm().background_turn();
                step();
              }};
}

std::vector<Extent> extents_in_use(lfs::Volume& volume) {
  std::vector<Extent> merged;
  for (uint64_t page = 0; page < volume.shape().usage_pages; ++page) {
    for (const Extent extent : in_use_on_page(volume, page)) {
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

raid::RebuildResult rebuild_member(lfs::Volume& volume, const raid::Drive& drive,
                                   const Progress& progress) {
  raid::Array& array = array_under(volume);
  raid::begin_rebuild(array, drive);
  const raid::RebuildResult result =
      raid::rebuild(array, extents_in_use(volume), progress, copying_pace(volume));
  if (result.complete) {
    outdate_commits(volume);
  }
  return result;
}

raid::RebuildResult replace_member(lfs::Volume& volume, const Progress& progress) {
  raid::Array& array = array_under(volume);
  const raid::RebuildResult result =
      raid::fill_successor(array, extents_in_use(volume), progress, copying_pace(volume));
  if (result.complete) {
    outdate_commits(volume);
    raid::finish_replacement(array);
  }
  return result;
}

}  // namespace tracklfs::maintenance
