#include "lfs/log/short_device.hpp"

#include "base/log.hpp"
#include "lfs/io/fixed_area.hpp"

namespace tracklfs::lfs {

void retire_missing_segments(Parts& parts) {
  const device::DeviceInfo& info = parts.device.info();
  const Sector end = info.whole().end();
  if (parts.shape.volume_sectors <= end.value) {
    return;
  }
  const auto is_missing = [&](const SegmentEntry& segment) { return segment.extent().end() > end; };
  const auto segments_on = [&](uint64_t page) {
    return parts.store.transact([&](const Transaction& tx) {
      const auto segments = parts.usage.page(tx, page).segments();
      return std::vector(segments.begin(), segments.end());
    });
  };
  // A segment may reach into the next page's range.
  const uint64_t first_page = std::max<uint64_t>(parts.usage.page_of(end), 1) - 1;
  for (uint64_t page = first_page; page < parts.shape.usage_pages; ++page) {
    for (const SegmentEntry& segment : segments_on(page)) {
      if (is_missing(segment) && !segment.is_empty()) {
        refuse_truncated_device(parts.shape, info);
      }
    }
  }
  size_t retired = 0;
  for (uint64_t page = first_page; page < parts.shape.usage_pages; ++page) {
    std::vector<SegmentEntry> segments = segments_on(page);
    if (const size_t missing = std::erase_if(segments, is_missing); missing > 0) {
      parts.store.transact([&](Irreversible& tx) { parts.usage.recut(tx, page, segments); });
      retired += missing;
    }
  }
  if (retired > 0) {
    parts.store.transact([&](Irreversible& tx) { parts.allocator.reset(tx); });
    log(Severity::kWarning, "{}: {}; empty segments given up there: {}", info.name,
        describe_truncation(parts.shape, info), retired);
  }
}

}  // namespace tracklfs::lfs
