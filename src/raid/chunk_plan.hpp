// Where a drive that joined later keeps its chunks, if not where the stripe map says.
//
// Stripes keep their sizes for life, and were cut for the first members' tracks. A drive of another
// model can still start each chunk on a track of its own, at the cost of the space left between.
#pragma once

#include <optional>
#include <vector>

#include "geom/track_map.hpp"
#include "raid/stripe_map.hpp"

namespace tracklfs::raid {

class ChunkPlan {
 public:
  // Equal chunks, in evenly spaced groups. Those of a group lie end to end.
  struct Run {
    uint64_t stripes = 0;
    ChunkRun groups;
    uint64_t chunks_per_group = 1;
  };

  // Runs follow one another in the order of the stripes.
  void append(const Run& run);

  Sector chunk_start(uint64_t stripe, uint64_t rows) const;

  std::vector<std::byte> encode() const;
  // None unless the bytes are a plan.
  static std::optional<ChunkPlan> decode(Bytes bytes);
  uint64_t stripe_count() const { return stripe_count_; }
  // For a mirror that may have been resized since. Further chunks lie end to end behind the last.
  ChunkPlan fitted_to(const StripeMap& map) const;
  // No chunk reaches beyond this.
  Sector end(const StripeMap& map) const;

 private:
  struct PlacedRun {
    uint64_t first_stripe = 0;
    Run run;
  };

  std::vector<PlacedRun> runs_;
  uint64_t stripe_count_ = 0;
};

struct ChunkPlacement {
  std::optional<ChunkPlan> plan;  // none where the stripe map's places suit the drive as well
  // The share of its chunks' bytes in those that lie on one track, or start where one does.
  double aligned_share = 0;
};

// Places the chunks of `member` in `space`, with a plan that is stored in at most `max_plan_bytes`.
ChunkPlacement place_chunks(const StripeMap& map, size_t member, Extent space,
                            const geom::TrackMap& tracks, uint64_t max_plan_bytes);

}  // namespace tracklfs::raid
