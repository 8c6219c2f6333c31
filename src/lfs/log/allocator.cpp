#include "lfs/log/allocator.hpp"

#include <algorithm>
#include <tuple>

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

void Allocator::follow_resize(Irreversible& /*tx*/) {
  divide_at(std::min(pool(Zone::kFastBand).range.end(), outer_tenth(shape_.segment_area).end()));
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

Allocator::Zone Allocator::source_for(Zone zone, uint64_t least_blocks) const {
  const Zone other = zone == Zone::kOrdinary ? Zone::kFastBand : Zone::kOrdinary;
  return next_in(zone, least_blocks) ? zone : other;
}

std::optional<SegmentEntry> Allocator::next_in(Zone zone, uint64_t least_blocks) const {
  const auto& segments = pool(zone).segments;
  const auto is_long_enough = [&](const auto& entry) {
    return blocks_fitting(entry.second.sectors, super_) >= least_blocks;
  };
  auto next =
      std::find_if(segments.upper_bound(pool(zone).last_taken), segments.end(), is_long_enough);
  if (next == segments.end()) {
    next = std::ranges::find_if(segments, is_long_enough);
  }
  return next != segments.end() ? std::optional(next->second) : std::nullopt;
}

std::optional<SegmentEntry> Allocator::take(Irreversible& tx, Zone zone, uint64_t least_blocks) {
  zone = source_for(zone, least_blocks);
  const std::optional<SegmentEntry> segment = next_in(zone, least_blocks);
  if (segment) {
    pool(zone).last_taken = segment->extent().start;
    withdraw(tx, *segment);
  }
  return segment;
}

// An eighth of the volume is far enough, and keeps the seek short and the tracks alike. A segment
// of another length wastes the difference, and one in the fast band is wanted for other things.
std::optional<SegmentEntry> Allocator::find_far_from(const Transaction& tx,
                                                     const SegmentEntry& near) const {
  static constexpr double kAlike = 0.8;
  static constexpr unsigned kMaxPagesOpened = 16;  // once distance is no longer the trouble
  // While the volume is resized, only a part of it has segments.
  const uint64_t far =
      std::min(shape_.segment_area.sectors, usage_.stored_pages(tx) * super_.page_sectors) / 8;
  const auto merit_of = [&](const SegmentEntry& segment) {
    const uint64_t distance =
        std::max(segment.start, near.start) - std::min(segment.start, near.start);
    const double likeness = ratio(std::min(segment.sectors, near.sectors).value(),
                                  std::max(segment.sectors, near.sectors).value());
    return std::tuple(std::min(distance, far), std::min(likeness, kAlike),
                      pool(Zone::kOrdinary).range.contains(segment.extent().start));
  };

  std::optional<SegmentEntry> best;
  const uint64_t first = usage_.page_of(near.extent().start + far);
  unsigned opened = 0;
  for (uint64_t passed = 0; passed < shape_.usage_pages && opened < kMaxPagesOpened;) {
    const uint64_t page = (first + passed) % shape_.usage_pages;
    const auto entries = usage_.index_from(tx, page);
    if (entries.front().empty_segments == 0) {
      passed += std::ranges::find_if(entries, &UsageIndexEntry::empty_segments) - entries.begin();
      continue;
    }
    for (const SegmentEntry& segment : usage_.page(tx, page).segments()) {
      if (usage_.is_free(segment) && segment.start != near.start &&
          (!best || merit_of(segment) > merit_of(*best))) {
        best = segment;
      }
    }
    if (best && merit_of(*best) == std::tuple(far, kAlike, true)) {
      break;
    }
    opened += best && std::get<0>(merit_of(*best)) == far ? 1 : 0;
    ++passed;
  }
  return best;
}

std::optional<Allocator::Pair> Allocator::find_pair(const Transaction& tx) const {
  const std::optional<SegmentEntry> near = next_in(source_for(Zone::kOrdinary));
  const std::optional<SegmentEntry> far = near ? find_far_from(tx, *near) : std::nullopt;
  if (!far) {
    return std::nullopt;
  }
  return near->sectors <= far->sectors ? Pair{*near, *far} : Pair{*far, *near};
}

void Allocator::take(Irreversible& tx, const Pair& pair) {
  const Sector near = take(tx, Zone::kOrdinary)->extent().start;
  withdraw(tx, near == pair.original.extent().start ? pair.copy : pair.original);
  usage_.pair(tx, pair.original.extent().start, pair.copy.extent().start);
}

}  // namespace tracklfs::lfs
