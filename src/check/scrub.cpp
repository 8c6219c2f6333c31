#include "check/scrub.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "check/block_verifier.hpp"
#include "check/fixed_blocks.hpp"
#include "check/owners.hpp"
#include "check/snapshot_damage.hpp"
#include "check/version_walker.hpp"
#include "lfs/tables/inode_table.hpp"
#include "lfs/tables/owner.hpp"

namespace tracklfs::check {
namespace {

// It holds no pointer for long: each node is looked up afresh by its place in the file system, and
// so is each block that fails, since the volume may have replaced it meanwhile.
class Scrubber {
 public:
  Scrubber(lfs::Volume& volume, const Progress& progress, const PartialVisitor& visit_partials,
           const ScrubOptions& options)
      : volume_(volume), progress_(progress), visit_partials_(visit_partials), options_(options) {}

  CheckReport run() {
    scrub_fixed_blocks();
    visit_far_rows(volume_.device(), volume_.superblock(), visit_partials_);
    if (volume_.is_writable()) {
      // After this nothing depends on the journal.
      volume_.checkpoint(lfs::CheckpointReason::kRequest);
    }
    state_ = raw_.store.transact([&](const lfs::Transaction& tx) { return tx.state(); });
    walk_snapshots();
    walk_trees(kTreesOfFiles);
    walk_trees(lfs::kUnversionedTrees);
    verifier_.finish();
    confirm_suspects();
    name_damage();
    if (report_.bad_copies > 0 && !volume_.is_writable()) {
      report_.findings.push_back({"", describe_bad_copies(report_.bad_copies)});
    }

    if (!has_passed_over_) {
      volume_.health().forget_damage();
    }
    for (const Sector sector : damaged_sectors_) {
      volume_.health().note_damage(sector);
    }
    volume_.backlog().retry_stuck_space();
    return std::move(report_);
  }

 private:
  using Item = BlockVerifier::Item;
  using Fault = BlockVerifier::Fault;

  static constexpr size_t kSuspectsAtOnce = 64;

  static constexpr std::array kTreesOfFiles{lfs::TreeKind::kInodeTable, lfs::TreeKind::kInodeBitmap,
                                            lfs::TreeKind::kOrphans};

  void show_progress() const {
    const uint64_t total = state_.totals.live_sectors / kSectorsPerBlock;
    if (!carry_on(progress_, std::min(report_.stored_blocks, total), total)) {
      fail(EINTR, "{}: interrupted", volume_.device().info().name);
    }
  }

  // A checkpoint may be writing a slot just as it is read.
  void scrub_fixed_blocks() {
    FixedBlocks fixed_blocks = read_fixed_blocks(volume_.device(), report_);
    if (!report_.clean() || fixed_blocks.has_unreadable_slot) {
      report_ = {};
      raw_.wait_for_checkpoint();
      fixed_blocks = read_fixed_blocks(volume_.device(), report_);
    }
    // A writable mount has written both slots, so no power cut explains this.
    if (fixed_blocks.has_unreadable_slot && volume_.is_writable()) {
      report_.findings.push_back({"", "a checkpoint slot cannot be read"});
    }
    report_.notes.clear();
    for (const std::string& problem : volume_.replayed().problems) {
      report_.findings.push_back({"", problem, true});
    }
  }

  // None if it is gone, or is damaged, which the verifier finds too.
  template <typename Body>
  auto look(const Body& body)
      -> std::optional<std::invoke_result_t<Body, const lfs::Transaction&>> {
    try {
      return raw_.store.transact(body);
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  std::vector<lfs::Location> locate(lfs::Entries entries) {
    std::vector<lfs::Location> locations(entries.size());
    if (!all_zero(entries.bytes)) {
      raw_.store.transact([&](const lfs::Transaction& tx) {
        for (size_t slot = 0; slot < entries.size(); ++slot) {
          locations[slot] = tx.locate(entries.pointer(slot));
        }
      });
    }
    return locations;
  }

  // The version that is being walked. It throws if that was a snapshot which has been deleted.
  lfs::View view_in(const lfs::Transaction& tx) const {
    const auto snapshot = tx.snapshots().kept().find(snapshot_);
    if (snapshot_ != 0 && snapshot == tx.snapshots().kept().end()) {
      fail(ESTALE);
    }
    return snapshot_ != 0 ? lfs::View::of(snapshot->second) : tx.live();
  }

  void walk_trees(std::span<const lfs::TreeKind> kinds) {
    for (const lfs::TreeKind kind : kinds) {
      const std::optional<lfs::WideRoot> copy = look([&](const lfs::Transaction& tx) {
        const lfs::Root root = *lfs::find_root(tx, view_in(tx), {kind});
        lfs::WideRoot wide{root.level};
        copy_bytes(wide.bytes, root.bytes);
        return wide;
      });
      walked_whole_ = walked_whole_ && copy;
      if (copy) {
        walk_root(*copy, {kind});
      }
    }
  }

  // From the oldest on. One that is deleted on the way, or has a node that cannot be read, leaves
  // its blocks to the next.
  void walk_snapshots() {
    const auto next = [this](const lfs::Transaction& tx) {
      const lfs::Snapshot* snapshot = tx.snapshots().first_from(snapshot_ + 1);
      return snapshot != nullptr ? snapshot->generation() : 0;
    };
    while ((snapshot_ = raw_.store.transact(next)) != 0) {
      walked_whole_ = true;
      walk_trees(kTreesOfFiles);
      if (walked_whole_) {
        walked_through_ = snapshot_;
      }
    }
  }

  void walk_root(lfs::Root root, const lfs::Owner& owner) { walk(root.entries(), owner); }

  void walk(lfs::Entries entries, const lfs::Owner& parent) {
    const std::vector<lfs::Location> locations = locate(entries);
    for (size_t slot = 0; slot < entries.size(); ++slot) {
      const lfs::Pointer& pointer = entries.pointer(slot);
      lfs::Owner owner = parent;
      owner.level = entries.level;
      owner.index += slot * entries.blocks_each();
      if (pointer.is_lost()) {
        if (snapshot_ == 0) {
          lost_earlier_.insert(owner.inode);
        }
        continue;
      }
      const bool is_new = pointer.is_stored() && !entries.repeats(slot) &&
                          (pointer.birth > walked_through_ || !is_versioned_tree(owner.tree));
      if (is_new && locations[slot] == lfs::Location{}) {
        note_given_up(owner, pointer);
      } else if (is_new) {
        verify({locations[slot], owner, pointer, snapshot_});
      }
      // The live files' inodes are all counted, and their lost blocks noted.
      if (snapshot_ == 0 ? pointer.has_contents() : is_new) {
        visit(owner);
      }
    }
  }

  void verify(const Item& item) {
    if (options_.from.covers(item.owner, item.pointer)) {
      has_passed_over_ = true;
      report_.stored_blocks += item.stored_blocks();
      return;
    }
    if (lfs::ScrubBookmark::concerns(item.owner) && (snapshot_ == 0 || walked_whole_)) {
      bookmark_ = {.all_through = walked_through_,
                   .some_through = snapshot_ != 0 ? snapshot_ : state_.generation.value(),
                   .inode = item.owner.inode.value,
                   .block = item.owner.index.value + 1};
    }
    if (verifier_.add(item)) {
      confirm_suspects();
      if (damaged_sectors_.empty() && bookmark_.some_through != 0 &&
          bookmark_.is_as_far_as(options_.from)) {
        bookmark_.checked_blocks = report_.stored_blocks;
        options_.reached(bookmark_);
      }
    }
  }

  void note_given_up(const lfs::Owner& owner, const lfs::Pointer& pointer) {
    if (given_up_names_.insert(lfs::BlockName::of(pointer)).second) {
      given_up_.add(owner, pointer);
      if (is_in_live_files({{}, owner, pointer})) {
        damage_.add(owner,
                    blocks_in_live_files({{}, owner, pointer}));  // a rollback has brought it back
      }
    }
  }

  bool is_in_live_files(const Item& item) {
    return raw_.store.transact([&](const lfs::Transaction& tx) {
      return pointer_in(tx, tx.live(), item.owner, item.pointer) == item.pointer;
    });
  }

  uint64_t blocks_in_live_files(const Item& item) {
    return raw_.store.transact([&](const lfs::Transaction& tx) {
      return blocks_behind(tx, tx.live(), item.owner, item.pointer);
    });
  }

  void visit(const lfs::Owner& owner) {
    if (owner.level == 0 && owner.tree != lfs::TreeKind::kInodeTable &&
        owner.tree != lfs::TreeKind::kDeferredFrees) {
      return;
    }
    show_progress();
    const std::optional<lfs::Block> block = look([&](const lfs::Transaction& tx) {
      return tx.read(lfs::find_pointer(tx, view_in(tx), owner));
    });
    walked_whole_ = walked_whole_ && block;
    if (block && owner.level > 0) {
      walk({*block, owner.level - 1}, owner);
    } else if (block && owner.tree == lfs::TreeKind::kDeferredFrees) {
      for (const lfs::DeferredFree& entry :
           view_as<std::array<lfs::DeferredFree, lfs::kDeferredFreesPerBlock>>(*block)) {
        heal_deleted_index(entry.pointer, entry.level);
      }
    } else if (block) {
      InodeNumber number{owner.index.value * lfs::kInodesPerBlock};
      for (const lfs::Inode& inode :
           view_as<std::array<lfs::Inode, lfs::kInodesPerBlock>>(*block)) {
        report_.inodes += snapshot_ == 0 && !inode.is_free() ? 1 : 0;
        report_.directories += snapshot_ == 0 && inode.is_directory() ? 1 : 0;
        walk_root(inode.contents, {lfs::TreeKind::kContents, number, inode.incarnation});
        walk_root(inode.xattrs, {lfs::TreeKind::kXattrs, number, inode.incarnation});
        ++number;
      }
    }
  }

  // Freeing a deleted file takes its index nodes. An array heals them as they are read, which it
  // could not once their rows' parity had been rewritten. A node that is gone by now reads as null.
  void heal_deleted_index(const lfs::Pointer& pointer, unsigned level) {
    if (level == 0 || level > lfs::kMaxLevel || !pointer.is_stored()) {
      return;
    }
    show_progress();
    const lfs::Location location =
        raw_.store.transact([&](const lfs::Transaction& tx) { return tx.locate(pointer); });
    if (const std::shared_ptr<lfs::Block> node = raw_.reader.read(location)) {
      const lfs::Entries entries{*node, level - 1};
      for (size_t slot = 0; slot < entries.size(); ++slot) {
        heal_deleted_index(entries.pointer(slot), level - 1);
      }
    }
  }

  std::optional<Extent> segment_of(Extent block) {
    const auto segment = look([&](const lfs::Transaction& tx) {
      return raw_.usage.segment_at(tx, block.start).extent();
    });
    return segment && segment->contains(block) ? segment : std::nullopt;
  }

  void suspect(const Item& item) {
    suspects_.push_back(item);
    if (suspects_.size() == kSuspectsAtOnce) {
      confirm_suspects();
    }
  }

  // Tries them again, once they are sure to be on the disk and to stay there.
  void confirm_suspects() {
    if (suspects_.empty()) {
      return;
    }
    std::optional<lfs::ReadPass> pass;
    raw_.store.transact([&](const lfs::Transaction& tx) { pass.emplace(tx); });
    BlockVerifier again(volume_, SIZE_MAX,
                        {[this](Extent block) { return segment_of(block); },
                         [this](const Item& item, Fault fault) { record(item, fault); },
                         [this](uint64_t) { show_progress(); }});
    for (const Item& item : std::exchange(suspects_, {})) {
      if (look([&](const lfs::Transaction& tx) {
            return lfs::is_live(tx, {item.owner, item.pointer, item.location});
          }).value_or(false)) {
        again.add(item);
      }
    }
    if (!volume_.health().failed()) {
      raw_.write_placed_blocks();
    }
    again.finish();
  }

  void note_bad_copy(Extent place) {
    if (const std::optional<Sector> twin = volume_.twins().twin_of(place.start);
        twin && bad_copies_.insert(place.start).second) {
      volume_.twins().note_bad_copy(place.start, *twin);
      ++report_.bad_copies;
    }
  }

  void record(const Item& item, Fault fault) {
    if (fault == Fault::kDamagedOnce || fault == Fault::kUnlistedOnce) {
      const Extent block = item.location.extent;
      note_bad_copy(fault == Fault::kDamagedOnce ? block : segment_of(block).value_or(block));
      return;
    }
    if (fault == Fault::kUnlisted) {
      if (const std::optional<Extent> segment = segment_of(item.location.extent)) {
        unlisted_segments_.insert(segment->start);
        damaged_sectors_.insert(segment->start);
      }
      return;
    }
    // A block comes more than once if a snapshot could not be walked whole.
    if (damaged_blocks_.insert(item.location.start()).second) {
      damaged_sectors_.insert(item.location.start());
      if (!snapshot_damage_.add(item.owner, item.pointer) || is_in_live_files(item)) {
        damage_.add(item.owner, blocks_in_live_files(item));
      }
    }
  }

  std::multimap<InodeNumber, std::string> find_paths(
      const std::function<bool(InodeNumber)>& is_wanted) {
    return check::find_paths(volume_, lfs::kRootInode, is_wanted, [this] { show_progress(); });
  }

  void find_hard_links() {
    std::set<InodeNumber> linked;
    const auto consider = [&](InodeNumber number) {
      if (has_other_names(volume_, number)) {
        linked.insert(number);
      }
    };
    std::ranges::for_each(lost_earlier_, consider);
    for (const auto& [place, blocks] : damage_.trees()) {
      if (lfs::Owner{place.second}.belongs_to_inode()) {
        consider(place.first);
      }
    }
    if (!linked.empty()) {
      hard_links_ = find_paths([&](InodeNumber number) { return linked.contains(number); });
    }
  }

  std::vector<std::string> paths_of(InodeNumber inode) {
    show_progress();
    std::vector<std::string> paths;
    for (auto [link, end] = hard_links_.equal_range(inode); link != end; ++link) {
      paths.push_back(link->second);
    }
    return paths.empty() ? std::vector{volume_.names().path_of(inode)} : paths;
  }

  void report_loss(InodeNumber inode, const std::string& what) {
    for (const std::string& path : paths_of(inode)) {
      report_.findings.push_back({path, what, true});
    }
  }

  void name_damage() {
    find_hard_links();
    for (const auto& [place, blocks] : damage_.trees()) {
      const auto [inode, tree] = place;
      if (lfs::Owner{tree}.belongs_to_inode()) {
        report_loss(inode, describe_damage(tree, blocks));
      } else {
        report_.findings.push_back({"", fmt::format("{} is damaged", describe(tree))});
      }
    }
    // Only the directories still know the files whose inodes are damaged.
    if (damage_.has_lost_inodes()) {
      for (const auto& [inode, path] :
           find_paths([this](InodeNumber number) { return damage_.has_lost(number); })) {
        report_.findings.push_back({path, std::string(kDamagedInode), true});
      }
    }
    std::ranges::copy(snapshot_damage_.findings(), std::back_inserter(report_.findings));
    std::ranges::copy(given_up_.notes(), std::back_inserter(report_.notes));
    if (!unlisted_segments_.empty()) {
      report_.findings.push_back(
          {"", fmt::format("segments with a damaged summary: {}", unlisted_segments_.size())});
    }
    for (const InodeNumber inode : lost_earlier_) {
      for (const std::string& path : paths_of(inode)) {
        report_.notes.push_back(fmt::format("{}: {}", path, kLostEarlier));
      }
    }
  }

  lfs::Volume& volume_;
  lfs::RawAccess raw_{volume_};
  const Progress& progress_;
  const PartialVisitor& visit_partials_;
  const ScrubOptions& options_;
  lfs::CheckpointRecord state_{};
  CheckReport report_;

  lfs::ScrubBookmark bookmark_{};  // true once the verifier has finished what it has
  bool has_passed_over_ = false;
  uint64_t verified_blocks_ = 0;

  lfs::Generation snapshot_ = 0;        // that is being walked; 0 for the live files
  lfs::Generation walked_through_ = 0;  // the files' blocks that were born by then have been seen
  bool walked_whole_ = true;

  SnapshotDamage snapshot_damage_{volume_, [this] { show_progress(); }};
  SnapshotDamage given_up_{volume_, [this] { show_progress(); }};
  std::set<lfs::BlockName> given_up_names_;
  std::vector<Item> suspects_;
  std::set<Sector> damaged_blocks_;
  std::set<Sector> damaged_sectors_;
  std::set<Sector> unlisted_segments_;
  std::set<Sector> bad_copies_;
  DamageTally damage_;  // in the live files
  std::set<InodeNumber> lost_earlier_;
  std::multimap<InodeNumber, std::string> hard_links_;  // of the files that are to be named

  BlockVerifier verifier_{volume_,
                          volume_.options().cache_bytes / 8 / sizeof(Item),
                          {[this](Extent block) { return segment_of(block); },
                           [this](const Item& item, Fault) { suspect(item); },
                           [this](uint64_t blocks) {
                             report_.stored_blocks +=
                                 blocks - std::exchange(verified_blocks_, blocks);
                             show_progress();
                             options_.between_reads();
                           },
                           visit_partials_}};
};

}  // namespace

CheckReport scrub_volume(lfs::Volume& volume, const Progress& progress,
                         const PartialVisitor& visit_partials, const ScrubOptions& options) {
  return Scrubber(volume, progress, visit_partials, options).run();
}

}  // namespace tracklfs::check
