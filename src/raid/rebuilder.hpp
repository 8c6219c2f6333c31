// Rebuilding a member. The array may be in use.
#pragma once

#include "base/progress.hpp"
#include "raid/array.hpp"

namespace tracklfs::raid {

// The member that is lacking. Throws if there is none, or the array is read-only.
size_t member_to_rebuild(Array& array);
// Throws that too, or if `drive` cannot take that member's place.
void require_fit_to_rebuild(Array& array, const device::BlockDevice& drive);

// Makes `drive` the member that is lacking, and overwrites it, unless it is part-way through
// being rebuilt already. From now on it takes every write. Nothing is written to an unfit one.
void begin_rebuild(Array& array, const Drive& drive);

struct RebuildResult {
  bool complete = false;  // if not, the progress function stopped it, and it can be resumed
  uint64_t written_bytes = 0;
  uint64_t lost_blocks = 0;  // another member could not read its part of their rows
};

// Runs one step of a rebuild, when other work allows. It may be empty.
using RebuildPacer = std::function<void(const std::function<void()>& step)>;

// Copies the mirrored part, and derives the member's part of `in_use`, from where the last
// attempt stopped. `in_use` is in address order, and was listed after begin_rebuild().
RebuildResult rebuild(Array& array, std::span<const Extent> in_use, const Progress& progress,
                      const RebuildPacer& pacer = {});

}  // namespace tracklfs::raid
