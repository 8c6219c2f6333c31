#include "lfs/log/allocator.hpp"

#include <algorithm>

#include "lfs/format/summary.hpp"

namespace tracklfs::lfs {

Allocator::Allocator(UsageTable& usage, const Superblock& super, const Shape& shape)
    : usage_(usage), super_(super), shape_(shape) {
  divide_at(Sector{0});
}

void Allocator::divide_at(Sector band_end) {
  pool(Zone::kFastBand) = {{Sector{0}, band_end.value}, 0};
  pool(Zone::kOrdinary) = {{band_end, shape_.volume_sectors - band_end.value},
                           usage_.page_of(band_end)};
}

void Allocator::set_fast_band(Irreversible& /*tx*/, Sector end) {
  divide_at(end);
}

void Allocator::reset(Irreversible& /*tx*/) {
  divide_at(pool(Zone::kFastBand).range.end());
}

void Allocator::gather(Irreversible& tx, uint64_t blocks, Zone zone) {
  if (const std::optional<Sector> freed = usage_.take_lowest_freed(tx)) {
    for (Pool& each : pools_) {
      each.cursor = std::min(each.cursor, usage_.page_of(std::max(*freed, each.range.start)));
    }
  }
  fill(tx, pool(zone), blocks);
  if (zone == Zone::kOrdinary && gathered_blocks(zone) < blocks) {
    fill(tx, pool(Zone::kFastBand), blocks - gathered_blocks(zone));
  }
}

void Allocator::fill(Irreversible& tx, Pool& pool, uint64_t blocks) {
  const uint64_t end = divide_up(pool.range.end().value, super_.page_sectors);
  while (pool.blocks < blocks && pool.cursor < end && gathered_blocks() < usage_.free_blocks()) {
    const auto entries = usage_.index_from(tx, pool.cursor);
    const auto hopeful = std::ranges::find_if(
        entries, [](const UsageIndexEntry& entry) { return entry.empty_segments > 0; });
    pool.cursor += hopeful - entries.begin();
    if (hopeful == entries.end()) {
      continue;
    }
    for (const SegmentEntry& segment : usage_.page(tx, pool.cursor).segments()) {
      const Sector start = segment.extent().start;
      if (pool.range.contains(start) && usage_.is_free(segment) &&
          pool.segments.emplace(start, segment).second) {
        pool.blocks += blocks_fitting(segment.sectors, super_);
      }
    }
    ++pool.cursor;
  }
}

void Allocator::withdraw(Irreversible& tx, const SegmentEntry& segment) {
  for (Pool& each : pools_) {
    each.blocks -=
        each.segments.erase(segment.extent().start) * blocks_fitting(segment.sectors, super_);
  }
  usage_.open(tx, segment.extent());
}

std::optional<SegmentEntry> Allocator::take(Irreversible& tx, Zone zone) {
  const Zone other = zone == Zone::kOrdinary ? Zone::kFastBand : Zone::kOrdinary;
  Pool& source = pool(pool(zone).segments.empty() ? other : zone);
  if (source.segments.empty()) {
    return std::nullopt;
  }
  auto next = source.segments.upper_bound(source.last_taken);
  if (next == source.segments.end()) {
    next = source.segments.begin();
  }
  const SegmentEntry segment = next->second;
  source.last_taken = next->first;
  source.blocks -= blocks_fitting(segment.sectors, super_);
  source.segments.erase(next);
  usage_.open(tx, segment.extent());
  return segment;
}

}  // namespace tracklfs::lfs
