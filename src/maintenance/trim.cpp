#include "maintenance/trim.hpp"

#include "base/error.hpp"

namespace tracklfs::maintenance {

uint64_t trim_free_segments(lfs::Volume& volume, cleaner::Cleaner& cleaner, Extent range,
                            uint64_t min_bytes, const Progress& progress) {
  cleaner.clean(0, progress);  // frees what has been deleted, and moves nothing
  const Sector end = std::min(range.end(), volume.shape().segment_area.end());
  uint64_t trimmed_bytes = 0;
  for (Sector next = range.start;
       next < end && carry_on(progress, next - range.start, end - range.start);) {
    const std::unique_lock lock = cleaner.lock_with_room(0);
    const uint64_t page = volume.segments().page_of(next);
    const std::vector<Extent> run = volume.segments().withdraw_run(page, {next, end - next});
    if (run.empty()) {
      next = volume.segments().page_start(page + 1);
      continue;
    }
    next = run.back().end();
    const Extent whole{run.front().start, next - run.front().start};
    try {
      if (whole.bytes() >= min_bytes && !volume.device().discard(whole)) {
        fail(EOPNOTSUPP, "{}: the device does not take discards", volume.device().info().name);
      }
    } catch (const Error&) {
      volume.segments().give_back(run);
      throw;
    }
    volume.segments().give_back(run);
    trimmed_bytes += whole.bytes() >= min_bytes ? whole.bytes() : 0;
  }
  return std::min(trimmed_bytes, volume.space().available_blocks * kBlockBytes);
}

}  // namespace tracklfs::maintenance
