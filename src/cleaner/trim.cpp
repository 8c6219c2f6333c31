#include "cleaner/trim.hpp"

#include "base/error.hpp"

namespace lfs {
namespace {

// Keeps the next adjacent free segments of a page from the log, so that nothing is written to them
// while they are being discarded. It leaves what a checkpoint needs.
std::vector<Extent> withdraw_run(Parts& parts, uint64_t page, Extent range) {
  return parts.store.transact([&] {
    parts.usage.settle();
    std::vector<Extent> run;
    if (parts.usage.summaries_from(page).front().empty_segments == 0) {
      return run;
    }
    const Space::Gauge space = parts.space.gauge();
    for (const SegmentEntry& segment : parts.usage.page(page).segments()) {
      const Extent extent = segment.extent();
      const bool wanted = range.contains(extent) && parts.usage.is_free(segment);
      const int64_t floor = run.empty() ? space.segment : space.marks.bulk_reserve;
      if (wanted && parts.space.headroom() >= floor &&
          (run.empty() || run.back().end() == extent.start)) {
        parts.allocator.withdraw(segment);
        run.push_back(extent);
      } else if (!run.empty()) {
        break;
      }
    }
    return run;
  });
}

}  // namespace

uint64_t trim_free_segments(Volume& volume, Cleaner& cleaner, Extent range, uint64_t least_bytes,
                            const Progress& progress) {
  Parts& parts = volume.parts();
  cleaner.clean(0, progress);  // frees what has been deleted, and moves nothing
  const Sector end = std::min(range.end(), parts.super.segment_area().end());
  uint64_t trimmed_bytes = 0;
  for (Sector next = range.start;
       next < end && carry_on(progress, next - range.start, end - range.start);) {
    const std::unique_lock lock = cleaner.lock_with_room(0);
    const uint64_t page = parts.usage.page_of(next);
    const std::vector<Extent> run = withdraw_run(parts, page, {next, end - next});
    if (run.empty()) {
      next = {(page + 1) * parts.super.page_sectors};
      continue;
    }
    next = run.back().end();
    const Extent whole{run.front().start, next - run.front().start};
    const auto give_back = [&] {
      parts.store.transact([&] {
        for (const Extent& segment : run) {
          parts.usage.give_back(segment);
        }
      });
    };
    try {
      if (whole.bytes() >= least_bytes && !parts.device.discard(whole)) {
        fail(EOPNOTSUPP, "{}: the device does not take discards", parts.device.info().name);
      }
    } catch (const Error&) {
      give_back();
      throw;
    }
    give_back();
    trimmed_bytes += whole.bytes() >= least_bytes ? whole.bytes() : 0;
  }
  return std::min(trimmed_bytes, volume.space().available_blocks * kBlockBytes);
}

}  // namespace lfs
