#include "lfs/store/neighbours.hpp"

#include <algorithm>

#include "base/crc32c.hpp"
#include "lfs/io/merged_reads.hpp"
#include "lfs/store/tree.hpp"

namespace tracklfs::lfs {
namespace {

// Reading this much takes about as long as a seek.
constexpr uint64_t kNeighbourCellSectors = 2 * kMiB / kSectorBytes;
// With room for fewer, the search is not worth its time.
constexpr uint64_t kFewestNeighbours = 16;
constexpr ReadMerging kNeighbourMerging{.max_gap_bytes = 512 * kKiB, .max_read_bytes = UINT64_MAX};
// A read takes up to two cells of memory while it is under way.
constexpr uint64_t kCacheBlocksPerNeighbourRead = 32 * kMiB / kBlockBytes;
constexpr uint64_t kMaxNeighbourReads = 32;

uint64_t cell_of(Sector sector) {
  return sector.value / kNeighbourCellSectors;
}

// The entries that lead to a missed block.
struct Lineage {
  std::optional<Entries> grandparent;
  Entries parent;
  Pointer missed{};
};

std::optional<Lineage> lineage_of(const Transaction& tx, const Miss& miss) {
  Lineage lineage{.parent = Root(miss.place->root).entries()};
  for (uint64_t offset = miss.place->index.value; offset < lineage.parent.reach();) {
    const Entries entries = lineage.parent;
    lineage.missed = entries.pointer(offset / entries.blocks_each());
    if (tx.locate(lineage.missed) == miss.blocks.front()) {
      return lineage;
    }
    if (entries.level == 0) {
      break;
    }
    offset %= entries.blocks_each();
    lineage.grandparent = entries;
    lineage.parent = {tx.read(lineage.missed), entries.level - 1};
  }
  return std::nullopt;
}

// The blocks under the grandparent that lie in the missed one's cell, and are not in memory.
std::vector<Location> absent_cousins(const Transaction& tx, const Lineage& lineage) {
  const uint64_t named_cell = cell_of(lineage.missed.sector());
  const uint64_t cell = cell_of(tx.locate(lineage.missed).start());
  std::vector<Location> cousins;
  const auto search = [&](Entries entries) {
    for (size_t slot = 0, size = entries.size(); slot < size; ++slot) {
      const Pointer& pointer = entries.pointer(slot);
      if (pointer.kind != Pointer::Kind::kStored || cell_of(pointer.sector()) != named_cell) {
        continue;
      }
      if (const Location location = tx.locate(pointer);
          cell_of(location.start()) == cell && !tx.is_cached(location)) {
        cousins.push_back(location);
      }
    }
  };
  if (!lineage.grandparent) {
    search(lineage.parent);
    return cousins;
  }
  for (size_t slot = 0; slot < lineage.grandparent->size(); ++slot) {
    if (const BlockRef uncle = tx.find(lineage.grandparent->pointer(slot))) {
      search({*uncle, lineage.parent.level});
    }
  }
  return cousins;
}

// Up to `most` of those that one request would read with `missed`, but not that itself.
std::vector<Location> run_around(const Location& missed, std::vector<Location> blocks,
                                 size_t most) {
  std::vector<Location> chosen;
  for_each_merged_read(std::span(blocks), std::mem_fn(&Location::extent), kNeighbourMerging,
                       [&](Extent /*run*/, std::span<Location> run) {
                         const size_t place = std::ranges::find(run, missed) - run.begin();
                         if (place < run.size()) {
                           run = run.subspan(round_down(place, most));
                           run = run.first(std::min(run.size(), most));
                           std::ranges::remove_copy(run, std::back_inserter(chosen), missed);
                         }
                       });
  return chosen;
}

}  // namespace

// One look into a large file should not fetch its index. A tree is known by its root's pointers
// alone, since the counts beside them change with every hole that is filled.
bool NeighbourChooser::has_missed_before(const WideRoot& root, unsigned level) {
  const Entries entries = Root(root).entries();
  uint32_t hash = level;
  for (size_t slot = 0; slot < entries.size(); ++slot) {
    hash += crc32c(bytes_of(entries.pointer(slot)));
  }
  return std::exchange(missed_trees_[hash % missed_trees_.size()], hash) == hash;
}

bool NeighbourChooser::may_begin(uint64_t cell, uint64_t cache_blocks) {
  std::erase_if(under_way_, [](const auto& read) { return read.expired(); });
  const auto is_of_cell = [&](const auto& read) {
    const NeighbourReadRef alive = read.lock();
    return alive && alive->cell == cell;
  };
  return under_way_.size() < std::clamp<uint64_t>(cache_blocks / kCacheBlocksPerNeighbourRead, 1,
                                                  kMaxNeighbourReads) &&
         std::ranges::none_of(under_way_, is_of_cell);
}

NeighbourReadRef NeighbourChooser::choose(const Transaction& tx, const Miss& miss,
                                          uint64_t cache_blocks, uint64_t free_blocks) {
  if (misses_to_skip_ > 0) {
    --misses_to_skip_;
    return {};
  }
  if (!miss.place || miss.blocks.size() != 1) {
    return {};
  }
  try {
    const std::optional<Lineage> lineage = lineage_of(tx, miss);
    if (!lineage || !has_missed_before(miss.place->root, lineage->parent.level)) {
      return {};
    }
    const BlockCounts counts = TreeReader(tx, miss.place->root).counts();
    const uint64_t tree_blocks = lineage->parent.level == 0 ? counts.blocks : counts.index_nodes;
    credit_ = std::min(credit_, cache_blocks * kTransactionsPerBlock);
    const uint64_t most =
        std::min({credit_ / kTransactionsPerBlock, cache_blocks / 8,
                  tree_blocks <= cache_blocks * 3 / 4 ? UINT64_MAX : free_blocks});
    const uint64_t cell = cell_of(miss.blocks.front().start());
    if (most < kFewestNeighbours || !may_begin(cell, cache_blocks)) {
      return {};
    }
    std::vector<Location> chosen =
        run_around(miss.blocks.front(), absent_cousins(tx, *lineage), most);
    if (chosen.empty()) {
      return {};
    }
    credit_ -= chosen.size() * kTransactionsPerBlock;
    const auto read = std::make_shared<const NeighbourRead>(NeighbourRead{cell, std::move(chosen)});
    under_way_.push_back(read);
    return read;
  } catch (const Miss&) {
    return {};  // of the forwarding table
  } catch (const std::exception&) {
    return {};  // damage is for the read that reaches it to report
  }
}

}  // namespace tracklfs::lfs
