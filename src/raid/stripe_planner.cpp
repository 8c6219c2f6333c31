#include "raid/stripe_planner.hpp"

#include <algorithm>
#include <limits>

namespace tracklfs::raid {
namespace {

constexpr double kMaxLostShare = 0.05;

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
  std::vector<TrackSupply> supplies;
  supplies.reserve(members.size());
  for (const MemberSpace& member : members) {
    supplies.emplace_back(member, max_rows);
  }
  while (true) {
    uint64_t rows = max_rows + 1;
    for (const TrackSupply& supply : supplies) {
      rows = std::min(rows, supply.next_tracks() != nullptr ? supply.next_tracks()->rows : rows);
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
      aligned_rows[member] += supplies[member].next_tracks() != nullptr ? count * rows : 0;
      chunks.push_back(supplies[member].take(count, rows));
    }
    map.append(count, rows, chunks);
  }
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
