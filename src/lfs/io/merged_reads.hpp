#pragma once

#include <algorithm>
#include <span>

#include "base/units.hpp"

namespace tracklfs::lfs {

struct ReadMerging {
  uint64_t max_gap_bytes;   // reading past this much is quicker than a second request
  uint64_t max_read_bytes;  // a request of this length takes no more
};

// Sorts `items` by their extents, and calls read(extent, items) for each run that is worth one
// request.
template <typename Item, typename ExtentOf, typename Read>
void for_each_merged_read(std::span<Item> items, const ExtentOf& extent_of, ReadMerging merging,
                          const Read& read) {
  std::ranges::sort(items, {}, extent_of);
  while (!items.empty()) {
    Extent run = extent_of(items.front());
    size_t count = 1;
    for (; count < items.size() && run.bytes() < merging.max_read_bytes &&
           extent_of(items[count]).start <= run.end() + merging.max_gap_bytes / kSectorBytes;
         ++count) {
      run.sectors = extent_of(items[count]).end() - run.start;
    }
    read(run, items.first(count));
    items = items.subspan(count);
  }
}

}  // namespace tracklfs::lfs
