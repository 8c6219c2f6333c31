#include "check/node_salvage.hpp"

#include <algorithm>

#include "base/crc32c.hpp"
#include "check/block_history.hpp"
#include "check/node_guesser.hpp"
#include "check/salvage.hpp"
#include "check/version_walker.hpp"
#include "lfs/format/bucket.hpp"
#include "lfs/format/cluster.hpp"
#include "lfs/tables/bitmap.hpp"
#include "lfs/tables/inode_table.hpp"
#include "lfs/tables/owner.hpp"

namespace tracklfs::check {
namespace {

using Version = BlockHistory::Version;
using LostNodes = std::map<lfs::Owner, LostNode>;

// The one of `nodes` that `block` is, or lies at most `depth` levels under.
const LostNode* lost_above(const LostNodes& nodes, lfs::Owner block, unsigned depth) {
  const unsigned top = std::min(block.level + depth, lfs::kMaxLevel);
  for (; block.level <= top; ++block.level) {
    block.index = {round_down(block.index.value, lfs::blocks_under(block.level))};
    if (const auto found = nodes.find(block); found != nodes.end()) {
      return &found->second;
    }
  }
  return nullptr;
}

lfs::Owner child_of(lfs::Owner node, size_t slot) {
  node.index += slot * lfs::blocks_under(--node.level);
  return node;
}

lfs::Branch branch_to(const Version& version, Bytes stored, unsigned level) {
  lfs::BlockCounts counts{.blocks = 1};
  if (level > 0) {
    counts = lfs::counts_of({stored, level - 1});
    ++counts.index_nodes;
  }
  return lfs::Branch::of(
      lfs::Pointer::stored(version.extent, crc32c(stored), version.written, version.kind), counts);
}

// Given a checksum that fits, a cluster that does not would fail every read and pass every check.
bool yields(Bytes cluster, BlockIndex index) {
  const lfs::UnpackedRef unpacked = lfs::unpack_cluster(cluster);
  return unpacked && unpacked->at(index);
}

std::map<InodeNumber, uint32_t> files_of(std::span<const LostNode> lost) {
  std::map<InodeNumber, uint32_t> files;
  for (const LostNode& node : lost) {
    files[node.owner.inode] = node.owner.incarnation;
  }
  return files;
}

class NodeSalvager {
 public:
  NodeSalvager(lfs::Volume& volume, const SegmentMap& segments, std::span<const LostNode> lost,
               const Progress& progress)
      : volume_(volume),
        progress_(progress),
        snapshot_(lost.front().snapshot),
        files_(files_of(lost)),
        segments_(segments.sort_for_salvage()) {
    // What snapshots hold is counted by their lists, whether it can be reached or not.
    if (!kept_snapshots(volume).empty()) {
      segments_ = {.with_unreached = segments.in_use()};
    }
    for (const LostNode& node : lost) {
      lost_.emplace(node.owner, node);
    }
  }

  std::vector<SalvagedNode> run() {
    // Whatever is live under a lost node lies where the usage table has more than was reached.
    history_.search(segments_.with_unreached, true);
    rebuild_what_verifies();
    if (!lost_.empty()) {
      history_.search(segments_.others, false);
      rebuild_what_verifies();
    }
    if (snapshot_ == 0) {
      gather_unverified();
    }
    return std::move(salvaged_);
  }

 private:
  enum class Leaves { kFileData, kBuckets, kInodes, kOther };

  void rebuild_what_verifies() {
    size_t done = 0;
    const size_t total = lost_.size();
    std::erase_if(lost_, [&](const auto& entry) {
      if (!carry_on(progress_, done++, total)) {
        fail(EINTR, "{}: interrupted", volume_.device().info().name);
      }
      const LostNode& node = entry.second;
      const std::optional<lfs::Block> block =
          guess_node(evidence_for(node.owner, node.branch.pointer.birth), node.branch);
      if (block) {
        salvaged_.push_back(
            {node.owner, std::make_shared<lfs::Block>(*block), {}, node.branch.pointer, snapshot_});
      }
      return block.has_value();
    });
  }

  NodeEvidence evidence_for(const lfs::Owner& node, lfs::Generation written) {
    static constexpr size_t kMaxEarlierNodes = 4;
    NodeEvidence evidence{node.level, node.level == 1 && leaves_of(node) == Leaves::kFileData};
    evidence.slots.resize(lfs::blocks_under(node.level) / lfs::blocks_under(node.level - 1));
    for (size_t slot = 0; slot < evidence.slots.size(); ++slot) {
      const lfs::Owner child = child_of(node, slot);
      if (!history_.versions_of(child).empty() && may_exist(child)) {
        evidence.slots[slot] = candidates_for(child, written, evidence.indexes_data);
      }
    }
    for (const Version& version : history_.versions_of(node)) {
      if (version.written < written && evidence.earlier.size() < kMaxEarlierNodes) {
        evidence.earlier.push_back({read(version), version.written});
      }
    }
    return evidence;
  }

  std::vector<Candidate> candidates_for(const lfs::Owner& child, lfs::Generation latest,
                                        bool is_data) {
    std::vector<Candidate> candidates;
    for (const Version& version : history_.versions_of(child)) {
      if (version.written > latest || (!version.may_be_live && !is_data)) {
        continue;
      }
      std::vector<std::byte> block = read_stored(version);
      if (child.level > 0 && all_zero(block)) {
        // Nodes are written side by side, and so are often lost together.
        copy_bytes(block, likeliest_node(evidence_for(child, version.written)));
      }
      const lfs::Branch entry = branch_to(version, block, child.level);
      for (Candidate& later : candidates) {
        if (is_data && later.entry.pointer.checksum == entry.pointer.checksum) {
          later.entry.pointer.birth = version.written;  // it was moved from here
        }
      }
      if (version.may_be_live) {
        candidates.push_back({entry, version.written, version.segment, version.partial});
      }
    }
    // A block that was moved, and overwritten in the same generation, may have been written last.
    std::ranges::stable_sort(candidates, std::greater(), [](const Candidate& block) {
      return std::pair(block.written, block.entry.pointer.birth.value());
    });
    return candidates;
  }

  // Only files and inodes are worth having unverified. An old bucket could give a name to the
  // wrong file.
  void gather_unverified() {
    // This bounds the memory that it takes.
    static constexpr uint64_t kMaxUnverifiedBlocks = uint64_t{1} << 22;
    uint64_t blocks = 0;
    LostNodes wanted;
    for (const auto& [owner, node] : lost_) {
      const Leaves leaves = leaves_of(owner);
      if ((leaves == Leaves::kFileData || leaves == Leaves::kInodes) &&
          node.branch.blocks <= kMaxUnverifiedBlocks - blocks) {
        blocks += node.branch.blocks;
        wanted.emplace(owner, node);
      }
    }
    if (wanted.empty()) {
      return;
    }
    const auto node_above = [&](const lfs::Owner& block) {
      return block.level == 0 ? lost_above(wanted, block, lfs::kMaxLevel) : nullptr;
    };
    BlockHistory leaves(volume_, node_above, files_, progress_);
    leaves.search(segments_.with_unreached, true);
    const LostNode* last = nullptr;
    for (const auto& [owner, versions] : leaves.all()) {
      const LostNode* node = node_above(owner);
      const auto newest = std::ranges::find_if(versions, [&](const Version& version) {
        return version.may_be_live && version.written <= node->branch.pointer.birth;
      });
      if (newest == versions.end() || !may_exist(owner)) {
        continue;
      }
      if (const std::optional<lfs::Pointer> pointer = adopt(owner, *newest, read_stored(*newest))) {
        if (std::exchange(last, node) != node) {
          salvaged_.push_back({node->owner});
        }
        salvaged_.back().unverified.emplace_back(owner.index, *pointer);
      }
    }
  }

  // The live files may share a block only at its own place, and only with the newest snapshot. An
  // inode block keeps its place. File data goes to another file, so it must be no snapshot's.
  std::optional<lfs::Pointer> adopt(const lfs::Owner& owner, const Version& version, Bytes block) {
    if (all_zero(block) ||
        (version.kind == lfs::Pointer::Kind::kCompressed && !yields(block, owner.index))) {
      return std::nullopt;
    }
    const lfs::Pointer pointer = branch_to(version, block, 0).pointer;
    return raw_.store.transact([&](const lfs::Transaction& tx) -> std::optional<lfs::Pointer> {
      bool suits_newest = true;
      bool in_any = false;
      for (const auto& [generation, snapshot] : tx.snapshots().kept()) {
        if (const auto theirs = pointer_in(tx, lfs::View::of(snapshot), owner)) {
          const bool same =
              pointer.is_compressed()
                  ? holds_cluster(tx, lfs::View::of(snapshot), owner, version)
                  : theirs->is_stored() && tx.locate(*theirs).start() == version.place;
          in_any = in_any || same;
          suits_newest = same || generation < pointer.birth;
        }
      }
      if (owner.tree == lfs::TreeKind::kInodeTable) {
        return suits_newest ? std::optional(pointer) : std::nullopt;
      }
      return in_any ? std::nullopt
                    : std::optional(lfs::Pointer::stored({version.place, version.extent.sectors},
                                                         pointer.checksum, tx.generation(),
                                                         version.kind));
    });
  }

  static bool holds_cluster(const lfs::Transaction& tx, lfs::View view, const lfs::Owner& owner,
                            const Version& version) {
    const std::optional<lfs::Root> root = lfs::find_root(tx, view, owner);
    return root && lfs::TreeReader(tx, *root).find_cluster(owner.index,
                                                           {version.place, version.extent.sectors});
  }

  std::vector<std::byte> read_stored(const Version& version) const {
    return read_unverified(volume_.device(), Extent{version.place, version.extent.sectors});
  }

  // Of metadata, which is never packed.
  lfs::Block read(const Version& version) const {
    return read_unverified(volume_.device(), version.place);
  }

  lfs::View view_in(const lfs::Transaction& tx) const {
    return snapshot_ == 0 ? tx.live() : lfs::View::of(tx.snapshots().kept().at(snapshot_));
  }

  lfs::Inode inode_of(const lfs::Owner& owner) {
    return raw_.store.transact([&](const lfs::Transaction& tx) {
      return lfs::InodeReader(tx, view_in(tx)).get(owner.inode);
    });
  }

  Leaves leaves_of(const lfs::Owner& owner) {
    if (owner.tree != lfs::TreeKind::kContents) {
      return owner.tree == lfs::TreeKind::kInodeTable ? Leaves::kInodes : Leaves::kOther;
    }
    const lfs::Inode inode = inode_of(owner);
    if (inode.is_directory()) {
      return Leaves::kBuckets;
    }
    return inode.is_file() ? Leaves::kFileData : Leaves::kOther;
  }

  // Freeing a block leaves no trace in the log, but other structures may tell of it.
  bool may_exist(const lfs::Owner& block) {
    try {
      switch (leaves_of(block)) {
        case Leaves::kFileData:
          return block.level > 0 || byte_offset(block.index) < inode_of(block).size;
        case Leaves::kBuckets:
          return block.level > 0 || !has_been_merged(block);
        case Leaves::kInodes:
          return has_used_inodes(block);
        case Leaves::kOther:
          break;
      }
    } catch (const Error&) {
      return true;
    }
    return true;
  }

  bool has_used_inodes(const lfs::Owner& block) {
    const InodeNumber first{block.index.value * lfs::kInodesPerBlock};
    const std::optional<InodeNumber> used = raw_.store.transact([&](const lfs::Transaction& tx) {
      return lfs::BitmapReader(tx, view_in(tx).inode_bitmap).next_member(first);
    });
    return used && (*used - first) / lfs::kInodesPerBlock < lfs::blocks_under(block.level);
  }

  // A bucket of depth d covers all whose numbers end in the same d bits.
  bool has_been_merged(const lfs::Owner& bucket) {
    for (unsigned depth = 0; bucket.index.value >> depth != 0; ++depth) {
      lfs::Owner other = bucket;
      other.index = {bucket.index.value % (uint64_t{1} << depth)};
      if (depth_of(other) <= depth) {
        return true;
      }
    }
    return false;
  }

  unsigned depth_of(const lfs::Owner& bucket) {
    const auto [known, is_new] = depths_.try_emplace(bucket, lfs::kMaxBucketDepth);
    if (!is_new) {
      return known->second;
    }
    const std::span<const Version> versions = history_.versions_of(bucket);
    if (const auto newest = std::ranges::find_if(versions, &Version::may_be_live);
        newest != versions.end()) {
      const lfs::Block block = read(*newest);
      known->second = all_zero(block) ? known->second : lfs::Bucket(block).depth();
    } else {
      known->second = raw_.store.transact([&](const lfs::Transaction& tx) {
        return lfs::Bucket(tx.read(lfs::find_pointer(tx, view_in(tx), bucket))).depth();
      });
    }
    return known->second;
  }

  lfs::Volume& volume_;
  lfs::RawAccess raw_{volume_};
  const Progress& progress_;
  const lfs::Generation snapshot_;
  const std::map<InodeNumber, uint32_t> files_;
  SegmentMap::SalvageOrder segments_;
  LostNodes lost_;
  BlockHistory history_{
      volume_, [this](const lfs::Owner& block) { return lost_above(lost_, block, 2) != nullptr; },
      files_, progress_};
  std::map<lfs::Owner, unsigned> depths_;
  std::vector<SalvagedNode> salvaged_;
};

}  // namespace

std::vector<InodeNumber> SalvagedNode::inodes_concerned() const {
  if (owner.belongs_to_inode()) {
    return {owner.inode};
  }
  std::vector<InodeNumber> numbers;
  for (const auto& [index, guess] : unverified) {
    for (uint64_t slot = 0; slot < lfs::kInodesPerBlock; ++slot) {
      numbers.push_back({index.value * lfs::kInodesPerBlock + slot});
    }
  }
  return numbers;
}

std::vector<SalvagedNode> salvage_nodes(lfs::Volume& volume, const SegmentMap& segments,
                                        std::span<const LostNode> lost, const Progress& progress) {
  return NodeSalvager(volume, segments, lost, progress).run();
}

}  // namespace tracklfs::check
