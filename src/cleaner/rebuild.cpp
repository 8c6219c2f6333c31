#include "cleaner/rebuild.hpp"

namespace lfs {
namespace {

std::vector<Extent> in_use_on_page(Parts& parts, uint64_t page) {
  try {
    return parts.store.transact([&] {
      parts.usage.settle();
      std::vector<Extent> extents;
      for (const SegmentEntry& segment : parts.usage.page(page).segments()) {
        if (!parts.usage.is_free(segment)) {
          extents.push_back(segment.extent());
        }
      }
      return extents;
    });
  } catch (const Error&) {
    // A page's last segment may reach into the next page's range.
    const Extent area = parts.super.segment_area();
    const Sector start = std::clamp({page * parts.super.page_sectors}, area.start, area.end());
    return {{start, std::min(2 * parts.super.page_sectors, area.end() - start)}};
  }
}

}  // namespace

std::vector<Extent> extents_in_use(Volume& volume) {
  std::vector<Extent> merged;
  for (uint64_t page = 0; page < volume.superblock().usage_pages(); ++page) {
    for (const Extent extent : in_use_on_page(volume.parts(), page)) {
      if (merged.empty() || merged.back().end() < extent.start) {
        merged.push_back(extent);
      } else {
        merged.back().sectors = std::max(merged.back().end(), extent.end()) - merged.back().start;
      }
    }
  }
  return merged;
}

RebuildResult rebuild_member(Volume& volume, const Drive& drive, const Progress& progress) {
  Parts& parts = volume.parts();
  Array* array = as_array(parts.device);
  invariant(array != nullptr, "only an array is rebuilt");
  begin_rebuild(*array, drive);
  const auto between_commits = [&](const std::function<void()>& step) {
    const Arbiter::Turn turn = parts.arbiter.background_turn();
    step();
  };
  const RebuildResult result = rebuild(*array, extents_in_use(volume), progress, between_commits);
  // Copying the journal may have overwritten commits that the new member took meanwhile. The
  // others have them, and after a checkpoint none is needed.
  const std::lock_guard still_writable(parts.upkeep);
  if (result.complete && volume.mutator().is_writable() && !parts.health.failed()) {
    volume.checkpointer().run();
  }
  return result;
}

}  // namespace lfs
