#include "raid/track_supply.hpp"

#include <algorithm>

namespace tracklfs::raid {
namespace {

constexpr uint64_t kMinTrackRows = 8;

geom::TrackRun clip(const geom::TrackRun& run, Extent extent) {
  const uint64_t first =
      divide_up(std::max(extent.start, run.start) - run.start, run.track_sectors);
  const uint64_t end =
      std::min(run.tracks, (std::max(extent.end(), run.start) - run.start) / run.track_sectors);
  return {run.track(first).start, run.track_sectors, std::max(first, end) - first};
}

// Chunks are aligned to blocks, so that any drive can later take a member's place.
uint64_t rows_in_every_track(const geom::TrackRun& run) {
  uint64_t rows = run.track_sectors / kSectorsPerBlock;
  for (uint64_t index = 0; index < std::min(run.tracks, kSectorsPerBlock); ++index) {
    const Extent track = run.track(index);
    const uint64_t first = divide_up(track.start.value, kSectorsPerBlock);
    rows = std::min(rows, std::max(first, track.end().value / kSectorsPerBlock) - first);
  }
  return rows;
}

}  // namespace

TrackSupply::TrackSupply(const MemberSpace& space, uint64_t max_rows) {
  Sector next = space.extent.start;
  for (const geom::TrackRun& whole : space.tracks.runs()) {
    const geom::TrackRun run = clip(whole, space.extent);
    const uint64_t rows = run.tracks == 0 ? 0 : rows_in_every_track(run);
    if (rows >= kMinTrackRows && rows <= max_rows) {
      add_gap(next, run.start);
      tracks_.push_back({run, rows});
      next = run.extent().end();
    }
  }
  add_gap(next, space.extent.end());
  std::ranges::stable_sort(tracks_, std::greater(), &SizedTracks::rows);
}

uint64_t TrackSupply::available(uint64_t rows) {
  if (!tracks_.empty()) {
    return tracks_.front().run.tracks;
  }
  while (!gaps_.empty() && gaps_.front().sectors < rows * kSectorsPerBlock) {
    gaps_.pop_front();
  }
  return gaps_.empty() ? 0 : gaps_.front().sectors / (rows * kSectorsPerBlock);
}

ChunkRun TrackSupply::take(uint64_t count, uint64_t rows) {
  if (tracks_.empty()) {
    const Extent gap = gaps_.front();
    const uint64_t pitch = rows * kSectorsPerBlock;
    gaps_.front() = {gap.start + count * pitch, gap.sectors - count * pitch};
    return {gap.start, pitch};
  }
  geom::TrackRun& run = tracks_.front().run;
  const ChunkRun taken{run.start, run.track_sectors};
  run = {run.track(count).start, run.track_sectors, run.tracks - count};
  if (run.tracks == 0) {
    tracks_.pop_front();
  }
  return taken;
}

void TrackSupply::add_gap(Sector start, Sector end) {
  const Sector aligned{round_up(start.value, kSectorsPerBlock)};
  if (aligned < end) {
    gaps_.push_back({aligned, end - aligned});
  }
}

geom::TrackMap without_innermost(const geom::TrackMap& tracks, uint64_t dropped) {
  uint64_t wanted = tracks.track_count() - std::min(dropped, tracks.track_count());
  geom::TrackMap kept;
  for (geom::TrackRun run : tracks.runs()) {
    run.tracks = std::min(run.tracks, wanted);
    wanted -= run.tracks;
    if (run.tracks > 0) {
      kept.append(run);
    }
  }
  return kept;
}

}  // namespace tracklfs::raid
