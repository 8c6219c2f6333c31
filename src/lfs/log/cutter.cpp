#include "lfs/log/cutter.hpp"

#include <algorithm>

namespace tracklfs::lfs {

SegmentCutter::SegmentCutter(const Superblock& super, const geom::TrackMap& tracks, Extent range)
    : super_(super), tracks_(tracks), next_(range.start), end_(range.end()) {}

SegmentEntry SegmentCutter::cut_one() {
  const uint64_t unit = super_.write_unit_bytes / kSectorBytes;
  const uint64_t longest = std::min<uint64_t>(super_.page_sectors, kMaxSegmentBytes / kSectorBytes);
  const std::optional<Extent> track = tracks_.track_from(next_);
  const bool at_track = track && track->start == next_;
  const bool is_track = at_track && track->end() <= end_ && track->sectors <= longest;

  Sector end = is_track ? track->end() : std::min(next_ + super_.fixed_segment_sectors, end_);
  if (track && !is_track) {
    end = std::min(end, at_track ? track->end() : track->start);
  }
  // A wrong map must not split a physical sector between two segments.
  const Sector start{round_up(std::exchange(next_, end).value, unit)};
  const uint64_t sectors =
      start < end ? round_down(end - start, super_.write_granule_bytes / kSectorBytes) : 0;
  // A track of small sectors may begin and end inside a unit.
  const bool aligned = is_track && start.value + sectors == round_down(end.value, unit);
  return {.start = start.value,
          .flags = aligned ? SegmentEntry::kAligned : uint8_t{0},
          .sectors = static_cast<uint32_t>(sectors)};
}

std::vector<SegmentEntry> SegmentCutter::cut_before(Sector end) {
  std::vector<SegmentEntry> segments;
  const uint64_t unit = super_.write_unit_bytes / kSectorBytes;
  while (next_ < end_ && round_up(next_.value, unit) < end.value) {
    const SegmentEntry segment = cut_one();
    const auto overlaps = [&](Extent reserved) { return reserved.overlaps(segment.extent()); };
    if (segment.extent().bytes() >= kMinSegmentBytes && std::ranges::none_of(reserved_, overlaps)) {
      segments.push_back(segment);
    }
  }
  return segments;
}

}  // namespace tracklfs::lfs
