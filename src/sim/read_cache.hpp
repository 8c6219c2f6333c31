#pragma once

#include <algorithm>
#include <deque>

#include "base/units.hpp"

namespace tracklfs::sim {

// Which sectors a drive's read cache holds: a few segments, each one run of sectors.
class ReadCache {
 public:
  ReadCache(uint64_t segments, uint64_t segment_sectors)
      : max_segments_(segments), segment_sectors_(segment_sectors) {}

  // The part of `extent` that remains after the cache has supplied all that it can of its start.
  Extent missing(Extent extent) const {
    Sector from = extent.start;
    for (const Extent& segment : segments_) {
      if (segment.contains(extent.start)) {
        from = std::max(from, std::min(segment.end(), extent.end()));
      }
    }
    return {from, extent.end() - from};
  }

  // Adds to the segment that `extent` continues, or else replaces the oldest.
  void add(Extent extent) {
    const auto continued = std::ranges::find_if(segments_, [&](const Extent& segment) {
      return segment.start <= extent.start && extent.start <= segment.end();
    });
    if (continued != segments_.end()) {
      extent = {continued->start, std::max(extent.end(), continued->end()) - continued->start};
      segments_.erase(continued);
    }
    const uint64_t kept = std::min(extent.sectors, segment_sectors_);
    segments_.push_back({extent.end() - kept, kept});
    if (segments_.size() > max_segments_) {
      segments_.pop_front();
    }
  }

 private:
  uint64_t max_segments_;
  uint64_t segment_sectors_;
  std::deque<Extent> segments_;  // oldest first
};

}  // namespace tracklfs::sim
