#include "raid/chunk_plan.hpp"

#include <algorithm>

#include "raid/track_supply.hpp"

namespace tracklfs::raid {
namespace {

struct StoredChunkRun {
  le32 stripes;
  le32 pitch_sectors;
  le48 start;
  le16 chunks_per_group;
};
static_assert(sizeof(StoredChunkRun) == 16);

// A chunk that is longer than a track takes whole tracks only if it fills this share of them. With
// less, the drive would stream too slowly, and hold the others up.
constexpr double kMinFilledShare = 0.8;
// A plan must gain this share over the stripe map's places.
constexpr double kMinGainedShare = 0.01;

// The start of `tracks`, as groups of chunks of `rows`. It has no stripes if none fits.
ChunkPlan::Run groups_on(const SizedTracks& tracks, uint64_t rows) {
  const geom::TrackRun& run = tracks.run;
  if (rows <= tracks.rows) {
    const uint64_t per_track = std::min<uint64_t>(tracks.rows / rows, UINT16_MAX);
    return {run.tracks * per_track, {run.start, run.track_sectors}, per_track};
  }
  const uint64_t spanned = divide_up(rows, tracks.rows);
  if (ratio(rows, spanned * tracks.rows) >= kMinFilledShare) {
    return {run.tracks / spanned, {run.start, spanned * run.track_sectors}};
  }
  const Sector start{round_up(run.start.value, kSectorsPerBlock)};
  const uint64_t sectors = rows * kSectorsPerBlock;
  return {(run.extent().end() - start) / sectors, {start, sectors}};
}

// Takes places for up to `count` chunks: the largest tracks, and then the space between tracks.
ChunkPlan::Run take_places(TrackSupply& supply, uint64_t count, uint64_t rows) {
  while (const SizedTracks* tracks = supply.next_tracks()) {
    ChunkPlan::Run run = groups_on(*tracks, rows);
    if (run.stripes == 0) {
      supply.take(tracks->run.tracks, rows);
      continue;
    }
    run.stripes = std::min(run.stripes, count);
    const uint64_t sectors =
        divide_up(run.stripes, run.chunks_per_group) * run.groups.pitch_sectors;
    supply.take(
        divide_up(run.groups.start + sectors - tracks->run.start, tracks->run.track_sectors), rows);
    return run;
  }
  count = std::min(count, supply.available(rows));
  return {count, count > 0 ? supply.take(count, rows) : ChunkRun{}};
}

std::optional<ChunkPlan> plan_on(const StripeMap& map, const MemberSpace& space) {
  TrackSupply supply(space, StripeMap::kMaxStripeBytes / kBlockBytes);
  ChunkPlan plan;
  const geom::TrackMap stripes = map.stripes();
  for (const geom::TrackRun& equal : stripes.runs()) {
    for (uint64_t left = equal.tracks; left > 0;) {
      const ChunkPlan::Run run = take_places(supply, left, equal.track_sectors / map.row_sectors());
      if (run.stripes == 0) {
        return std::nullopt;
      }
      plan.append(run);
      left -= run.stripes;
    }
  }
  return plan;
}

template <typename ChunkStart>
double aligned_share_of(const StripeMap& map, const geom::TrackMap& tracks,
                        const ChunkStart& chunk_start) {
  uint64_t aligned_sectors = 0;
  for (Sector next = map.start(); next < map.end() && !tracks.empty();) {
    const Stripe stripe = map.stripe_at(next);
    const Extent chunk{chunk_start(stripe), stripe.rows * kSectorsPerBlock};
    const std::optional<Extent> track = tracks.track_at(chunk.start);
    if (track && (track->contains(chunk) || (chunk.sectors > track->sectors &&
                                             chunk.start - track->start < kSectorsPerBlock))) {
      aligned_sectors += stripe.extent.sectors;
    }
    next = stripe.extent.end();
  }
  return ratio(aligned_sectors, map.end() - map.start());
}

}  // namespace

void ChunkPlan::append(const Run& run) {
  runs_.push_back({stripe_count_, run});
  stripe_count_ += run.stripes;
}

Sector ChunkPlan::chunk_start(uint64_t stripe, uint64_t rows) const {
  const auto& [first, run] =
      *std::prev(std::ranges::upper_bound(runs_, stripe, {}, &PlacedRun::first_stripe));
  const uint64_t index = stripe - first;
  return run.groups.chunk(index / run.chunks_per_group) +
         index % run.chunks_per_group * rows * kSectorsPerBlock;
}

ChunkPlan ChunkPlan::fitted_to(const StripeMap& map) const {
  ChunkPlan plan;
  for (auto [first, run] : runs_) {
    if (first < map.stripe_count()) {
      run.stripes = std::min(run.stripes, map.stripe_count() - first);
      plan.append(run);
    }
  }
  Sector next = plan.end(map);
  uint64_t stripes = 0;
  const geom::TrackMap sizes = map.stripes();
  for (const geom::TrackRun& equal : sizes.runs()) {
    stripes += equal.tracks;
    if (stripes > plan.stripe_count_) {
      const uint64_t count = stripes - plan.stripe_count_;
      const uint64_t sectors = equal.track_sectors / map.row_sectors() * kSectorsPerBlock;
      plan.append({count, {next, sectors}});
      next += count * sectors;
    }
  }
  return plan;
}

Sector ChunkPlan::end(const StripeMap& map) const {
  Sector end;
  for (const auto& [first, run] : runs_) {
    const uint64_t last = first + run.stripes - 1;
    const uint64_t rows = map.rows_of(last);
    end = std::max(end, chunk_start(last, rows) + rows * kSectorsPerBlock);
  }
  return end;
}

std::vector<std::byte> ChunkPlan::encode() const {
  std::vector<std::byte> bytes(runs_.size() * sizeof(StoredChunkRun));
  MutableBytes rest = bytes;
  for (const auto& [first, run] : runs_) {
    edit_as<StoredChunkRun>(rest) = {
        static_cast<uint32_t>(run.stripes), static_cast<uint32_t>(run.groups.pitch_sectors),
        run.groups.start.value, static_cast<uint16_t>(run.chunks_per_group)};
    rest = rest.subspan(sizeof(StoredChunkRun));
  }
  return bytes;
}

std::optional<ChunkPlan> ChunkPlan::decode(Bytes bytes) {
  ChunkPlan plan;
  for (; bytes.size() >= sizeof(StoredChunkRun); bytes = bytes.subspan(sizeof(StoredChunkRun))) {
    const auto& run = view_as<StoredChunkRun>(bytes);
    if (run.stripes == 0 || run.chunks_per_group == 0) {
      return std::nullopt;
    }
    plan.append({run.stripes, {Sector{run.start}, run.pitch_sectors}, run.chunks_per_group});
  }
  return bytes.empty() && plan.stripe_count_ > 0 ? std::optional(std::move(plan)) : std::nullopt;
}

// Tracks are given up from the inside, as at mklfs, until what they waste can be spared.
ChunkPlacement place_chunks(const StripeMap& map, size_t member, Extent space,
                            const geom::TrackMap& tracks, uint64_t max_plan_bytes) {
  ChunkPlacement best{.aligned_share = aligned_share_of(map, tracks, [&](const Stripe& stripe) {
                        return map.chunk_start(stripe, member);
                      })};
  const uint64_t retreat = divide_up(tracks.track_count(), kRetreatSteps);
  for (geom::TrackMap kept = tracks; !kept.empty(); kept = without_innermost(kept, retreat)) {
    std::optional<ChunkPlan> plan = plan_on(map, {space, kept});
    if (!plan || plan->encode().size() > max_plan_bytes) {
      continue;
    }
    const double share = aligned_share_of(map, tracks, [&](const Stripe& stripe) {
      return plan->chunk_start(stripe.number, stripe.rows);
    });
    if (share >= best.aligned_share + kMinGainedShare) {
      best = {std::move(plan), share};
    }
    break;
  }
  return best;
}

}  // namespace tracklfs::raid
