#include "raid/stripe_planner.hpp"

#include <algorithm>
#include <deque>
#include <limits>

namespace tracklfs::raid {
namespace {

constexpr uint64_t kMinTrackRows = 8;
constexpr double kMaxLostShare = 0.05;
// A member gives up its tracks in this many steps.
constexpr uint64_t kRetreatSteps = 16;

// What is left of one member: its known tracks, and the space between them.
class ChunkSupply {
 public:
  ChunkSupply(const MemberSpace& space, uint64_t max_rows) {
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
    std::ranges::stable_sort(tracks_, std::greater(), &Tracks::rows);
  }

  std::optional<uint64_t> next_track_rows() const {
    return tracks_.empty() ? std::nullopt : std::optional(tracks_.front().rows);
  }

  // How many chunks of `rows` lie evenly spaced at the front. Drops gaps too small for one.
  uint64_t available(uint64_t rows) {
    if (!tracks_.empty()) {
      return tracks_.front().run.tracks;
    }
    while (!gaps_.empty() && gaps_.front().sectors < rows * kSectorsPerBlock) {
      gaps_.pop_front();
    }
    return gaps_.empty() ? 0 : gaps_.front().sectors / (rows * kSectorsPerBlock);
  }

  ChunkRun take(uint64_t count, uint64_t rows) {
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

 private:
  struct Tracks {
    geom::TrackRun run;
    uint64_t rows = 0;
  };

  static geom::TrackRun clip(const geom::TrackRun& run, Extent extent) {
    const uint64_t first =
        divide_up(std::max(extent.start, run.start) - run.start, run.track_sectors);
    const uint64_t end =
        std::min(run.tracks, (std::max(extent.end(), run.start) - run.start) / run.track_sectors);
    return {run.track(first).start, run.track_sectors, std::max(first, end) - first};
  }

  // Chunks are aligned to blocks, so that any drive can later take a member's place.
  static uint64_t rows_in_every_track(const geom::TrackRun& run) {
    uint64_t rows = run.track_sectors / kSectorsPerBlock;
    for (uint64_t index = 0; index < std::min(run.tracks, kSectorsPerBlock); ++index) {
      const Extent track = run.track(index);
      const uint64_t first = divide_up(track.start.value, kSectorsPerBlock);
      rows = std::min(rows, std::max(first, track.end().value / kSectorsPerBlock) - first);
    }
    return rows;
  }

  void add_gap(Sector start, Sector end) {
    const Sector aligned{round_up(start.value, kSectorsPerBlock)};
    if (aligned < end) {
      gaps_.push_back({aligned, end - aligned});
    }
  }

  std::deque<Tracks> tracks_;  // the largest first
  std::deque<Extent> gaps_;
};

struct Matching {
  StripeMap map;
  std::vector<uint64_t> aligned_rows;  // by member
  size_t exhausted = 0;                // the member that ran out of space
};

Matching match_tracks(const std::vector<MemberSpace>& members, Sector first,
                      uint64_t fixed_chunk_bytes, Level level) {
  StripeMap map(members.size(), first, level);
  std::vector<uint64_t> aligned_rows(members.size());
  const uint64_t max_rows = StripeMap::kMaxStripeBytes / (map.row_sectors() * kSectorBytes);
  std::vector<ChunkSupply> supplies;
  supplies.reserve(members.size());
  for (const MemberSpace& member : members) {
    supplies.emplace_back(member, max_rows);
  }
  while (true) {
    uint64_t rows = max_rows + 1;
    for (const ChunkSupply& supply : supplies) {
      rows = std::min(rows, supply.next_track_rows().value_or(rows));
    }
    if (rows > max_rows) {
      rows = std::clamp<uint64_t>(fixed_chunk_bytes / kBlockBytes, 1, max_rows);
    }
    uint64_t count = std::numeric_limits<uint64_t>::max();
    for (size_t member = 0; member < supplies.size(); ++member) {
      count = std::min(count, supplies[member].available(rows));
      if (count == 0) {
        return {std::move(map), std::move(aligned_rows), member};
      }
    }
    std::vector<ChunkRun> chunks;
    for (size_t member = 0; member < supplies.size(); ++member) {
      aligned_rows[member] += supplies[member].next_track_rows() ? count * rows : 0;
      chunks.push_back(supplies[member].take(count, rows));
    }
    map.append(count, rows, chunks);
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

}  // namespace

StripePlan plan_stripes(std::vector<MemberSpace> members, Sector first, uint64_t fixed_chunk_bytes,
                        Level level) {
  const auto sectors_of = [](const MemberSpace& member) { return member.extent.sectors; };
  const uint64_t smallest = sectors_of(*std::ranges::min_element(members, {}, sectors_of));
  std::vector<uint64_t> retreats(members.size());
  std::ranges::transform(members, retreats.begin(), [](const MemberSpace& member) {
    return divide_up(member.tracks.track_count(), kRetreatSteps);
  });
  while (true) {
    auto [map, aligned_rows, exhausted] = match_tracks(members, first, fixed_chunk_bytes, level);
    const uint64_t rows = (map.end() - first) / map.row_sectors();
    const double lost = 1 - ratio(rows * kSectorsPerBlock, smallest);
    geom::TrackMap& limiting = members[exhausted].tracks;
    if (lost > kMaxLostShare && !limiting.empty()) {
      limiting = without_innermost(limiting, retreats[exhausted]);
      continue;
    }
    StripePlan plan{std::move(map), lost};
    for (const uint64_t aligned : aligned_rows) {
      plan.aligned_shares.push_back(ratio(aligned, rows));
    }
    return plan;
  }
}

}  // namespace tracklfs::raid
