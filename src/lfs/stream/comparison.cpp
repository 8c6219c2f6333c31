#include "lfs/stream/comparison.hpp"

#include <algorithm>

#include "lfs/tables/directory.hpp"

namespace tracklfs::lfs {
namespace {

// One tree's entries for nodes of some level. A tree that is lower lies wholly under the first.
class Side {
 public:
  Side(Entries entries, unsigned level) : entries_(entries), level_(level) {}

  size_t size() const {
    return entries_.level == level_ ? entries_.size() : std::min<size_t>(entries_.size(), 1);
  }
  // None where there is no one pointer.
  std::optional<Pointer> pointer(size_t slot) const {
    if (slot >= size()) {
      return Pointer{};
    }
    return entries_.level == level_ ? std::optional(entries_.pointer(slot)) : std::nullopt;
  }
  Side below(const Transaction& tx, size_t slot) const {
    const std::optional<Pointer> node = pointer(slot);
    if (!node) {
      return {entries_, level_ - 1};
    }
    return {node->is_hole() ? Entries{} : Entries{tx.read(*node), level_ - 1}, level_ - 1};
  }
  unsigned level() const { return level_; }

 private:
  Entries entries_;
  unsigned level_;
};

std::optional<uint64_t> search_difference(const Transaction& tx, Side one, Side other,
                                          uint64_t from) {
  const uint64_t each = blocks_under(one.level());
  for (uint64_t slot = from / each; slot < std::max(one.size(), other.size()); ++slot) {
    if (one.pointer(slot) && one.pointer(slot) == other.pointer(slot)) {
      continue;
    }
    const uint64_t base = slot * each;
    if (one.level() == 0) {
      return base;
    }
    if (const auto found = search_difference(tx, one.below(tx, slot), other.below(tx, slot),
                                             std::max(from, base) - base)) {
      return base + *found;
    }
  }
  return std::nullopt;
}

Inode named_inode_in(const Block* block, size_t slot) {
  const Inode inode =
      block != nullptr ? view_as<std::array<Inode, kInodesPerBlock>>(*block)[slot] : Inode{};
  return inode.links > 0 ? inode : Inode{};
}

}  // namespace

std::optional<BlockIndex> next_difference(const Transaction& tx, Entries before, Entries after,
                                          BlockIndex from) {
  const unsigned level = std::max(before.level, after.level);
  const auto found = search_difference(tx, {before, level}, {after, level}, from.value);
  return found ? std::optional(BlockIndex{*found}) : std::nullopt;
}

// A full receive brings another volume's incarnations, so those alone do not decide. A change of
// contents can be sent whatever its cause, but not one of type or of a link's target.
bool InodePair::is_same_file() const {
  return !before.is_free() && before.incarnation == after.incarnation &&
         (before.mode & S_IFMT) == (after.mode & S_IFMT) &&
         (!before.is_symlink() ||
          std::ranges::equal(bytes_of(before.contents), bytes_of(after.contents)));
}

bool InodePair::differs_in_more_than_access_time() const {
  Inode aligned = after;
  aligned.atime = before.atime;
  return !std::ranges::equal(bytes_of(before), bytes_of(aligned));
}

const WideRoot& Comparison::inode_table_of(const Transaction& tx, Generation generation) {
  static const WideRoot kNoFiles{};
  if (generation == kVisibleFiles) {
    return tx.visible().inode_table;
  }
  const auto found = tx.snapshots().kept().find(generation);
  if (generation != 0 && found == tx.snapshots().kept().end()) {
    fail(ESTALE, "the snapshot has been deleted meanwhile");
  }
  return generation != 0 ? found->second.record.inode_table : kNoFiles;
}

std::vector<InodePair> Comparison::next_inodes(std::optional<BlockIndex>& from) {
  return transact([&](const Transaction& tx) {
    const Root before = inode_table_of(tx, before_);
    const Root after = inode_table_of(tx, after_);
    std::vector<InodePair> pairs;
    const std::optional<BlockIndex> index =
        next_difference(tx, before.entries(), after.entries(), *from);
    for (size_t slot = 0; index && slot < kInodesPerBlock; ++slot) {
      const InodePair pair{{index->value * kInodesPerBlock + slot},
                           named_inode_in(TreeReader(tx, before).read(*index), slot),
                           named_inode_in(TreeReader(tx, after).read(*index), slot)};
      if (!std::ranges::equal(bytes_of(pair.before), bytes_of(pair.after))) {
        pairs.push_back(pair);
      }
    }
    from = index ? std::optional(*index + 1) : std::nullopt;
    return pairs;
  });
}

void Comparison::for_each_entry_only_in(const Inode& one, const Inode& other,
                                        const EntryVisitor& visit) {
  struct Entry {
    InodeNumber inode;
    uint32_t type;
    std::string name;
  };
  std::optional<BlockIndex> next = BlockIndex{0};
  const auto read_next_bucket = [&](const Transaction& tx) {
    std::vector<Entry> only;
    const auto index =
        next_difference(tx, Root(one.contents).entries(), Root(other.contents).entries(), *next);
    const Block* block = index ? TreeReader(tx, one.contents).read(*index) : nullptr;
    for (const BucketEntry& entry :
         block != nullptr ? Bucket(*block).entries() : std::vector<BucketEntry>()) {
      const std::optional<BucketEntry> match =
          other.is_free() ? std::nullopt : DirectoryReader(tx, other, hash_seed_).find(entry.name);
      if (!match || match->inode != entry.inode || match->type != entry.type) {
        only.push_back({entry.inode, entry.type, std::string(entry.name)});
      }
    }
    next = index ? std::optional(*index + 1) : std::nullopt;
    return only;
  };
  while (next) {
    for (const Entry& entry : transact(read_next_bucket)) {
      visit(entry.inode, entry.type, entry.name);
    }
  }
}

}  // namespace tracklfs::lfs
