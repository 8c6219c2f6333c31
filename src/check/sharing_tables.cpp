#include "check/sharing_tables.hpp"

#include <algorithm>

#include "base/random.hpp"
#include "lfs/store/tree.hpp"

namespace tracklfs::check {
namespace {

// No sound table has more, whatever its counts claim.
uint64_t most_blocks_of(lfs::Volume& volume) {
  return volume.device().info().whole().sectors / kSectorsPerBlock;
}

class ForwardScan {
 public:
  ForwardScan(lfs::Volume& volume, const std::function<void(const lfs::Forward&)>& visit)
      : raw_(volume), visit_(visit), most_nodes_(most_blocks_of(volume)) {}

  bool run() {
    uint64_t blocks = 0;
    try {
      raw_.store.transact([&](const lfs::Transaction& tx) {
        blocks = lfs::TreeReader(tx, tx.state().forwards).counts().blocks;
        latest_birth_ = tx.state().snapshots.forwarded_through;
      });
    } catch (const Error&) {
      return false;
    }
    return blocks == 0 || (scan({0}, std::nullopt) && nodes_ == blocks);
  }

 private:
  std::optional<lfs::ForwardNode> read(BlockIndex index) {
    try {
      return raw_.store.transact([&](const lfs::Transaction& tx) {
        const lfs::Block* block = lfs::TreeReader(tx, tx.state().forwards).read(index);
        return block != nullptr ? std::optional(view_as<lfs::ForwardNode>(*block)) : std::nullopt;
      });
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  bool take(const lfs::Forward& forward) {
    if (forward.name() <= last_ || forward.birth == 0 || forward.birth > latest_birth_) {
      return false;
    }
    last_ = forward.name();
    visit_(forward);
    return true;
  }

  bool scan(BlockIndex index, std::optional<unsigned> height) {
    const std::optional<lfs::ForwardNode> node =
        ++nodes_ <= most_nodes_ ? read(index) : std::nullopt;
    if (!node || node->count == 0 || node->count > node->entries.size() ||
        node->height != height.value_or(node->height)) {
      return false;
    }
    bool sound = true;
    for (const lfs::Forward& entry : node->used()) {
      sound = (node->height == 0 ? take(entry) : scan({entry.target}, node->height - 1)) && sound;
    }
    return sound;
  }

  lfs::RawAccess raw_;
  const std::function<void(const lfs::Forward&)>& visit_;
  const uint64_t most_nodes_;
  uint64_t nodes_ = 0;
  lfs::Generation latest_birth_ = 0;
  lfs::BlockName last_;
};

}  // namespace

void NameDigest::add(lfs::BlockName name) {
  ++count_;
  sum_ += Random(Random(name.address.value).next() + name.birth).next();
}

void NameDigest::add(const lfs::BlockRun& run) {
  for (uint64_t block = 0; block < run.blocks; ++block) {
    add(run.name(block));
  }
}

std::optional<uint64_t> visit_runs(lfs::Volume& volume, lfs::RunListId list,
                                   const std::function<void(const lfs::BlockRun&)>& visit) {
  BlockIndex next = list;
  for (uint64_t blocks = 0; blocks < most_blocks_of(volume); ++blocks) {
    lfs::RunListBlock block{};
    try {
      lfs::RawAccess(volume).store.transact([&](const lfs::Transaction& tx) {
        if (const lfs::RunListBlock* stored = lfs::read_run_list(tx, next)) {
          block = *stored;
        }
      });
    } catch (const Error&) {
      break;
    }
    if (block.count == 0) {
      return blocks;
    }
    for (const lfs::BlockRun& run : std::span(block.runs).first(block.count)) {
      if (run.blocks == 0 || !run.has_valid_length()) {
        return std::nullopt;
      }
      visit(run);
    }
    if (block.older == 0) {
      return blocks + 1;
    }
    next = {block.older};
  }
  return std::nullopt;
}

bool visit_forwards(lfs::Volume& volume, const std::function<void(const lfs::Forward&)>& visit) {
  return ForwardScan(volume, visit).run();
}

std::vector<Extent> places_of(lfs::Volume& volume, const lfs::BlockRun& run) {
  std::vector<Extent> places;
  lfs::RawAccess(volume).store.transact([&](const lfs::Transaction& tx) {
    while (places.size() < run.blocks) {
      const Extent named{run.name(places.size()).address, run.stored_sectors};
      places.push_back(tx.locate(lfs::Pointer::stored(named, 0, run.birth)).extent);
    }
  });
  return places;
}

}  // namespace tracklfs::check
