// Filling a new member: one that the array lacks, or the successor of one that still works. The
// array may be in use.
#pragma once

#include "base/progress.hpp"
#include "geom/track_map.hpp"
#include "raid/array.hpp"

namespace tracklfs::raid {

// The member that is lacking. Throws if there is none, or the array is read-only.
size_t member_to_rebuild(Array& array);
// Throws unless `drive` can take that member's place.
void require_fit_for_place(const Array& array, size_t member, const device::BlockDevice& drive);

// Learns the new drive's tracks, which may take long. It is called only if they are of use, and
// may be empty.
using TrackLearner = std::function<geom::TrackMap()>;

// Makes `drive` the member that is lacking, and overwrites it, unless it is part-way through
// being rebuilt already. From now on it takes every write. Nothing is written to an unfit one.
// Returns the share of its chunks that follow its tracks, if it has just learnt any.
std::optional<double> begin_rebuild(Array& array, const Drive& drive,
                                    const TrackLearner& learn_tracks = {});
// The same, for the successor of a member.
std::optional<double> begin_replacement(Array& array, size_t member, const Drive& drive,
                                        const TrackLearner& learn_tracks = {});

struct RebuildResult {
  bool complete = false;  // if not, the progress function stopped it, and it can be resumed
  uint64_t written_bytes = 0;
  uint64_t lost_blocks = 0;  // that could be neither read nor derived
};

// How copying shares the drives. They stream during a step, and lose a revolution between two.
struct RebuildPace {
  uint64_t step_bytes = 0;  // of the array; a step does at least a stripe, or 1 MiB of it
  std::function<bool()> should_yield;  // ends a step early; it may be empty
  std::function<void(const std::function<void()>& step)> run_in_turn;  // so may this
};

// Copies the mirrored part, and the member's part of `in_use`, from where the last attempt
// stopped. `in_use` is in address order, and was listed after begin_rebuild().
RebuildResult rebuild(Array& array, std::span<const Extent> in_use, const Progress& progress,
                      const RebuildPace& pace = {});

// The same after begin_replacement(). The member stays active until finish_replacement(), which
// may follow once this is complete, and gives its place to the successor.
RebuildResult fill_successor(Array& array, std::span<const Extent> in_use, const Progress& progress,
                             const RebuildPace& pace = {});
// Returns the old drive, which no longer has labels, unless it has failed.
Drive finish_replacement(Array& array);

}  // namespace tracklfs::raid
