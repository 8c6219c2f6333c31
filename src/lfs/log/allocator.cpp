#include "lfs/log/allocator.hpp"

#include <algorithm>

#include "lfs/format/summary.hpp"

namespace lfs {

Allocator::Allocator(UsageTable& usage, const Superblock& super) : usage_(usage), super_(super) {
  set_fast_band(Sector{0});
}

void Allocator::set_fast_band(Sector end) {
  pool(Zone::kFastBand).range = {Sector{0}, end.value};
  pool(Zone::kOrdinary).range = {end, super_.volume_sectors - end.value};
  reset();
}

void Allocator::reset() {
  for (Pool& each : pools_) {
    each = {each.range, usage_.page_of(each.range.start)};
  }
}

void Allocator::gather(uint64_t blocks, Zone zone) {
  if (const std::optional<Sector> freed = usage_.take_lowest_freed()) {
    for (Pool& each : pools_) {
      each.cursor = std::min(each.cursor, usage_.page_of(std::max(*freed, each.range.start)));
    }
  }
  fill(pool(zone), blocks);
  if (zone == Zone::kOrdinary && gathered_blocks(zone) < blocks) {
    fill(pool(Zone::kFastBand), blocks - gathered_blocks(zone));
  }
}

void Allocator::fill(Pool& pool, uint64_t blocks) {
  const uint64_t end = divide_up(pool.range.end().value, super_.page_sectors);
  while (pool.blocks < blocks && pool.cursor < end && gathered_blocks() < usage_.free_blocks()) {
    const auto summaries = usage_.summaries_from(pool.cursor);
    const auto hopeful = std::ranges::find_if(
        summaries, [](const PageSummary& summary) { return summary.empty_segments > 0; });
    pool.cursor += hopeful - summaries.begin();
    if (hopeful == summaries.end()) {
      continue;
    }
    for (const SegmentEntry& segment : usage_.page(pool.cursor).segments()) {
      const Sector start = segment.extent().start;
      if (pool.range.contains(start) && usage_.is_free(segment) &&
          pool.segments.emplace(start, segment).second) {
        pool.blocks += blocks_fitting(segment.sectors, super_);
      }
    }
    ++pool.cursor;
  }
}

void Allocator::withdraw(const SegmentEntry& segment) {
  for (Pool& each : pools_) {
    each.blocks -=
        each.segments.erase(segment.extent().start) * blocks_fitting(segment.sectors, super_);
  }
  usage_.open(segment.extent());
}

std::optional<SegmentEntry> Allocator::take(Zone zone) {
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
  usage_.open(segment.extent());
  return segment;
}

}  // namespace lfs
