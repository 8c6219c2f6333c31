#include "check/diagnosis.hpp"

#include <algorithm>
#include <bit>

#include "base/crc32c.hpp"
#include "check/owners.hpp"
#include "check/snapshot_damage.hpp"
#include "lfs/format/checksum.hpp"
#include "lfs/format/packed_xattrs.hpp"
#include "lfs/format/records.hpp"

namespace tracklfs::check {
namespace {

bool is_usable(InodeNumber number, const lfs::Inode& inode) {
  const bool may_be_inline = inode.is_file() || inode.is_symlink();
  if (number < lfs::kRootInode || (number == lfs::kRootInode && !inode.is_directory()) ||
      (inode.contents.level > lfs::kMaxLevel && !(may_be_inline && inode.contents.is_inline()))) {
    return false;
  }
  switch (inode.mode & S_IFMT) {
    case S_IFREG:
      return inode.size <= lfs::kMaxFileBytes;
    case S_IFDIR:
      return true;
    case S_IFLNK:
      return inode.size > 0 && inode.size <= lfs::kMaxSymlinkBytes;
    case S_IFCHR:
    case S_IFBLK:
    case S_IFIFO:
    case S_IFSOCK:
      return all_zero(inode.contents.bytes);
    default:
      return false;
  }
}

bool has_sound_packed_xattrs(const lfs::Inode& inode) {
  try {
    return !lfs::unpack_xattrs(lfs::PackedXattrs::in(inode)).empty();
  } catch (const Error&) {
    return false;
  }
}

class Diagnoser {
 public:
  Diagnoser(lfs::Volume& volume, SegmentMap& segments, const CheckOptions& options)
      : volume_(volume),
        segments_(segments),
        options_(options),
        state_(raw_.store.transact([&](const lfs::Transaction& tx) { return tx.state(); })) {}

  Diagnosis run(const std::vector<InodeNumber>& of_interest,
                const std::set<lfs::BlockName>& restored) {
    for (const InodeNumber number : of_interest) {
      diagnosis_.graph.want_path(number);
    }
    segments_.start_counting();
    check_inode_table();
    verifier_.finish();  // now, so that the graph can keep the names of damaged files
    std::vector<Finding> of_unfinished_tree;
    diagnosis_.graph.trace(
        [this](InodeNumber number, const lfs::Inode& inode,
               const InodeGraph::BucketVisitor& visit) {
          return walk_metadata(inode.contents, owner_in(lfs::TreeKind::kContents, number, inode),
                               visit);
        },
        is_receiving() ? of_unfinished_tree : diagnosis_.findings);
    check_bitmap(lfs::TreeKind::kInodeBitmap, [](const InodeGraph::Member&) { return true; });
    check_bitmap(lfs::TreeKind::kOrphans, &InodeGraph::Member::is_orphan);
    check_deferred_frees();
    check_usage_trees();
    check_snapshots(restored);
    if (state_.log_copy != 0) {
      // Replay has changed the state since, but all blocks that end in their own checksum have the
      // same checksum.
      lfs::Block checksummed{};
      lfs::set_checksum(checksummed);
      note_stored({{state_.log_copy_extent(), crc32c(checksummed)}, {lfs::TreeKind::kCheckpoint}});
    }
    verifier_.finish();
    report_files();
    report_snapshots();
    report_totals();
    return std::move(diagnosis_);
  }

 private:
  struct FileDamage {
    uint64_t blocks = 0;
    BlockIndex first{UINT64_MAX};
    bool lost_earlier = false;
    bool malformed = false;
  };

  static lfs::Owner owner_in(lfs::TreeKind tree, InodeNumber number, const lfs::Inode& inode) {
    return {tree, number, inode.incarnation};
  }

  // A receive joins its files to their names only bit by bit, and a mount will take it all back.
  bool is_receiving() {
    return raw_.store.transact(
        [](const lfs::Transaction& tx) { return tx.snapshots().receive_base() != nullptr; });
  }

  void report(std::string what, bool loss = false) {
    diagnosis_.findings.push_back({"", std::move(what), loss});
  }

  void show_progress(uint64_t blocks) const {
    const uint64_t total = state_.totals.live_sectors / kSectorsPerBlock;
    if (!carry_on(options_.progress, std::min(blocks, total), total)) {
      fail(EINTR, "{}: interrupted", volume_.device().info().name);
    }
  }

  void note_stored(const BlockVerifier::Item& item) {
    segments_.count(item.location.extent, item.pointer.birth);
    verify(item);
  }

  void verify(const BlockVerifier::Item& item) {
    diagnosis_.stored_blocks += item.stored_blocks();
    if (diagnosis_.stored_blocks % lfs::kInodesPerBlock < item.stored_blocks()) {
      show_progress(options_.verify_data ? verified_blocks_ : diagnosis_.stored_blocks);
    }
    if (options_.verify_data) {
      verifier_.add(item);
    } else if (!segments_.segment_of(item.location.extent)) {
      note_fault(item, BlockVerifier::Fault::kUnlisted);
    }
  }

  void note_lost_shared(const lfs::Owner& owner, const lfs::Pointer& pointer) {
    if (pointer.birth != 0 && snapshot_damage_.add(owner, pointer)) {
      diagnosis_.lost_shared.insert(lfs::BlockName::of(pointer));
    }
  }

  // The live files can take a copy of a block that lies in no segment. A snapshot cannot.
  void note_unlisted(const BlockVerifier::Item& item) {
    if (segments_.segment_of(item.location.extent)) {
      diagnosis_.unlisted.push_back({item.owner, item.snapshot});
      return;
    }
    if (item.snapshot == 0) {
      diagnosis_.strays.push_back(item.owner);
    }
    note_lost_shared(item.owner, item.pointer);
  }

  void note_fault(const BlockVerifier::Item& item, BlockVerifier::Fault fault) {
    const lfs::Owner& owner = item.owner;
    if (fault == BlockVerifier::Fault::kUnlisted) {
      note_unlisted(item);
    } else if (fault != BlockVerifier::Fault::kDamaged) {
      diagnosis_.unlisted.push_back({owner, item.snapshot});  // moving it gives it two good copies
      ++bad_copies_;
    } else if (item.snapshot != 0) {
      note_lost_shared(owner, item.pointer);
    } else if (const InodeGraph::Member* member = std::as_const(diagnosis_.graph).find(owner.inode);
               member != nullptr && member->type == S_IFREG &&
               owner.tree == lfs::TreeKind::kContents && owner.level == 0) {
      diagnosis_.file_fixes.push_back({Fix::Kind::kLose, owner});
      note_lost(owner, item.members.count());
      note_lost_shared(owner, item.pointer);
    } else {
      // Other metadata could be read a moment ago, so the next look will tell.
      report(fmt::format("{} is damaged", describe(owner.tree)));
    }
  }

  FileDamage& damage_of(InodeNumber number) {
    diagnosis_.graph.want_path(number);
    return damage_[number];
  }

  void note_lost(const lfs::Owner& owner, uint64_t blocks) {
    FileDamage& damage = damage_of(owner.inode);
    damage.blocks += blocks;
    damage.first = std::min(damage.first, owner.index);
  }

  TreeWalker::Result walk(lfs::Entries root, const lfs::Owner& owner,
                          InodeGraph::BucketVisitor read, BlockIndex end = {UINT64_MAX}) {
    const auto stored = [this](const lfs::Pointer& pointer, const lfs::Location& location,
                               const lfs::Owner& its_owner, lfs::Members members) {
      audit_.note_live(pointer, location);
      note_stored({location, its_owner, pointer, 0, members});
    };
    TreeWalker::Result result = walker_.walk(root, owner, {stored, std::move(read), end});
    for (const auto& [its_owner, pointer] : result.damaged) {
      note_lost_shared(its_owner, pointer);
    }
    if (owner.belongs_to_inode() || owner.tree == lfs::TreeKind::kInodeTable) {
      std::ranges::copy(result.lost_nodes, std::back_inserter(diagnosis_.lost_nodes));
    }
    return result;
  }

  // False if the tree is flawed.
  template <size_t kBytes>
  bool walk_metadata(const lfs::TreeRoot<kBytes>& root, const lfs::Owner& owner,
                     const InodeGraph::BucketVisitor& read) {
    TreeWalker::Result result = walk(lfs::Root(root).entries(), owner, read);
    diagnosis_.totals.metadata_blocks += result.counts.blocks + result.counts.index_nodes;
    if (owner.tree == lfs::TreeKind::kInodeTable) {
      diagnosis_.table_fixes = result.fixes;
    }
    return root.level <= lfs::kMaxLevel && result.fixes.empty();
  }

  void check_inode_table() {
    const bool whole =
        walk_metadata(state_.inode_table, {lfs::TreeKind::kInodeTable},
                      [this](BlockIndex index, const lfs::Block& block) {
                        InodeNumber number{index.value * lfs::kInodesPerBlock};
                        for (const lfs::Inode& inode :
                             view_as<std::array<lfs::Inode, lfs::kInodesPerBlock>>(block)) {
                          if (!all_zero(bytes_of(inode))) {
                            check_inode(number, inode);
                          }
                          ++number;
                        }
                      });
    if (!whole) {
      report("the inode table is damaged",
             std::ranges::count(diagnosis_.table_fixes, Fix::Kind::kCut, &Fix::kind) > 0);
    }
  }

  void check_inode(InodeNumber number, const lfs::Inode& inode) {
    if (!is_usable(number, inode) || (inode.is_symlink() && !check_symlink(number, inode))) {
      diagnosis_.unusable_inodes.insert(number);
      report(fmt::format("inode {} is damaged", number.value), true);
      return;
    }
    diagnosis_.graph.add(number, inode);
    if (inode.is_file()) {
      check_file(number, inode);
    }
    if (!check_xattrs(number, inode)) {
      diagnosis_.unusable_xattrs.insert(number);
      diagnosis_.graph.want_path(number);
    }
  }

  bool check_symlink(InodeNumber number, const lfs::Inode& inode) {
    if (inode.contents.is_inline()) {
      return inode.size <= inode.contents.bytes.size();
    }
    std::vector<BlockIndex> blocks;
    return walk_metadata(inode.contents, owner_in(lfs::TreeKind::kContents, number, inode),
                         [&](BlockIndex index, const lfs::Block&) { blocks.push_back(index); }) &&
           blocks == std::vector{BlockIndex{0}};
  }

  void check_file(InodeNumber number, const lfs::Inode& inode) {
    const BlockIndex end = block_at(round_up(inode.size, kBlockBytes));
    const TreeWalker::Result result =
        walk(lfs::Root(inode.contents).entries(), owner_in(lfs::TreeKind::kContents, number, inode),
             {}, end);
    diagnosis_.totals.data_blocks += result.counts.blocks;
    diagnosis_.saved_bytes += result.counts.saved_bytes;
    diagnosis_.totals.metadata_blocks += result.counts.index_nodes;
    if (result.lost_earlier) {
      damage_of(number).lost_earlier = true;
    }
    for (const Fix& fix : result.fixes) {
      diagnosis_.file_fixes.push_back(fix);
      if (fix.kind == Fix::Kind::kLose) {
        note_lost(fix.owner, std::min(lfs::blocks_under(fix.owner.level), end - fix.owner.index));
      } else {
        damage_of(number).malformed = true;
      }
    }
  }

  bool check_xattrs(InodeNumber number, const lfs::Inode& inode) {
    if (inode.xattrs.is_inline()) {
      return has_sound_packed_xattrs(inode);
    }
    if (inode.xattr_bytes == 0) {
      return all_zero(bytes_of(inode.xattrs));
    }
    std::string bytes;
    bool in_order = inode.xattr_bytes <= lfs::kMaxXattrTotalBytes;
    const bool whole = walk_metadata(inode.xattrs, owner_in(lfs::TreeKind::kXattrs, number, inode),
                                     [&](BlockIndex index, const lfs::Block& block) {
                                       in_order = in_order && byte_offset(index) == bytes.size() &&
                                                  bytes.size() < inode.xattr_bytes;
                                       bytes += in_order ? as_text(block) : "";
                                     });
    try {
      return whole && in_order &&
             lfs::encode_xattrs(lfs::decode_xattrs(text_bytes(bytes))).size() == inode.xattr_bytes;
    } catch (const Error&) {
      return false;
    }
  }

  void check_bitmap(lfs::TreeKind kind,
                    const std::function<bool(const InodeGraph::Member&)>& belongs) {
    const InodeGraph& graph = diagnosis_.graph;
    uint64_t found = 0;
    bool right = true;
    const auto read = [&](BlockIndex index, const lfs::Block& block) {
      InodeNumber base{index.value * kBlockBytes * 8};
      for (const le64& stored : view_as<std::array<le64, kBlockBytes / 8>>(block)) {
        for (uint64_t word = stored; word != 0; word &= word - 1) {
          const InodeGraph::Member* member = graph.find(base + std::countr_zero(word));
          right = right && member != nullptr && belongs(*member);
          ++found;
        }
        base += 64;
      }
    };
    const bool whole = walk_metadata(*state_.root_of(kind), {kind}, read);
    const uint64_t wanted = std::ranges::count_if(graph.members(), belongs);
    (kind == lfs::TreeKind::kOrphans ? diagnosis_.totals.orphans : diagnosis_.totals.inodes) =
        wanted;
    if (!whole || ((!right || found != wanted) && !is_receiving())) {
      report(fmt::format("{} is {}", describe(kind), whole ? "wrong" : "damaged"));
    }
  }

  // What waits to be freed has no owner, unless a snapshot holds it. It only takes up space.
  void check_deferred_frees() {
    uint64_t seen = 0;
    bool sound = true;
    const auto read = [&](BlockIndex index, const lfs::Block& block) {
      sound = sound && index.value * lfs::kDeferredFreesPerBlock == seen;
      for (const lfs::DeferredFree& entry :
           view_as<std::array<lfs::DeferredFree, lfs::kDeferredFreesPerBlock>>(block)) {
        if (seen == state_.totals.deferred_free_entries) {
          break;
        }
        ++seen;
        sound = audit_.note_deferred(entry) && sound;
      }
    };
    if (!walk_metadata(state_.deferred_frees, {lfs::TreeKind::kDeferredFrees}, read) || !sound ||
        seen != state_.totals.deferred_free_entries) {
      report(fmt::format("{} is damaged", describe(lfs::TreeKind::kDeferredFrees)));
    }
  }

  void check_usage_trees() {
    for (const lfs::TreeKind kind : {lfs::TreeKind::kUsageTable, lfs::TreeKind::kUsageIndex}) {
      if (!walk_metadata(*state_.root_of(kind), {kind}, [](BlockIndex, const lfs::Block&) {})) {
        report(fmt::format("{} is damaged", describe(kind)));
      }
    }
  }

  void check_snapshot(const lfs::Snapshot& snapshot, const std::set<lfs::BlockName>& restored) {
    const lfs::Generation generation = snapshot.generation();
    version_walker_.walk_held(snapshot, [&](const VersionWalker::Reached& block) {
      audit_.note_held(snapshot, block);
      if (block.pointer().birth == 0 || block.pointer().birth > generation) {
        diagnosis_.malformed_snapshots.insert(generation);
      } else if (block.is_given_up()) {
        given_up_.add(block.owner, block.pointer());
      } else if (block.damaged) {
        note_lost_shared(block.owner, block.pointer());
        if (block.owner.level > 0 && block.location.has_valid_length()) {
          diagnosis_.lost_nodes.push_back({block.owner, block.branch, generation});
        }
      } else if (!restored.contains(block.name())) {
        verify({block.location, block.owner, block.pointer(), generation, block.members});
      }
    });
    if (diagnosis_.malformed_snapshots.contains(generation)) {
      diagnosis_.findings.push_back(
          {path_of_snapshot(snapshot), "the snapshot is malformed, and a repair deletes it", true});
    }
  }

  void check_snapshots(const std::set<lfs::BlockName>& restored) {
    for (const lfs::Snapshot& snapshot : kept_snapshots(volume_)) {
      check_snapshot(snapshot, restored);
    }
    SharingAudit::Verdict& verdict = diagnosis_.sharing = audit_.finish(diagnosis_.miscounts);
    for (const auto& [kind, sound] :
         {std::pair(lfs::TreeKind::kSnapshotTable, &verdict.whole_table),
          std::pair(lfs::TreeKind::kRunLists, &verdict.sound_lists),
          std::pair(lfs::TreeKind::kForwards, &verdict.sound_forwards)}) {
      *sound = walk_metadata(*state_.root_of(kind), {kind}, [](BlockIndex, const lfs::Block&) {}) &&
               *sound;
    }
  }

  void report_snapshots() {
    std::ranges::copy(snapshot_damage_.findings(), std::back_inserter(diagnosis_.findings));
    std::ranges::copy(given_up_.notes(), std::back_inserter(diagnosis_.notes));
    if (!diagnosis_.sharing.whole_table) {
      report("the snapshot table is damaged, and the snapshots in its damaged part are lost", true);
    } else if (!diagnosis_.sharing.sound_lists) {
      report(fmt::format("{} are damaged", describe(lfs::TreeKind::kRunLists)));
    }
    if (!diagnosis_.sharing.sound_forwards) {
      report(fmt::format("{} is damaged", describe(lfs::TreeKind::kForwards)));
    }
    if (is_receiving()) {
      diagnosis_.notes.emplace_back("a receive was interrupted; the next mount takes it back");
    }
  }

  void report_file(const std::string& path, const FileDamage& damage) {
    if (damage.blocks > 0) {
      diagnosis_.findings.push_back({path,
                                     fmt::format("lost blocks: {}, the first at byte {}",
                                                 damage.blocks, byte_offset(damage.first)),
                                     true});
    }
    if (damage.malformed) {
      diagnosis_.findings.push_back({path, "its block map is malformed"});
    }
    if (damage.lost_earlier) {
      diagnosis_.notes.push_back(fmt::format("{}: {}", path, kLostEarlier));
    }
  }

  void report_files() {
    for (const auto& [number, damage] : damage_) {
      for (const std::string& path : diagnosis_.graph.paths_of(number)) {
        report_file(path, damage);
      }
    }
    for (const InodeNumber number : diagnosis_.unusable_xattrs) {
      for (const std::string& path : diagnosis_.graph.paths_of(number)) {
        diagnosis_.findings.push_back({path, "its extended attributes and ACLs are lost", true});
      }
    }
    if (bad_copies_ > 0) {
      report(describe_bad_copies(bad_copies_));
    }
    if (const size_t blocks = diagnosis_.unlisted.size() - bad_copies_ + diagnosis_.strays.size();
        blocks > 0) {
      report(fmt::format("segment summaries are damaged: {} blocks are listed in none", blocks));
    }
  }

  void report_totals() {
    const auto compare = [&](le64 lfs::Totals::* field, const char* name) {
      if (state_.totals.*field != diagnosis_.totals.*field) {
        diagnosis_.miscounts.push_back(
            {"", fmt::format("there are {} {} and not {}", (diagnosis_.totals.*field).value(), name,
                             (state_.totals.*field).value())});
      }
    };
    compare(&lfs::Totals::data_blocks, "blocks of data");
    compare(&lfs::Totals::metadata_blocks, "blocks of metadata");
    compare(&lfs::Totals::inodes, "inodes");
    if (state_.saved_bytes != diagnosis_.saved_bytes) {
      diagnosis_.miscounts.push_back(
          {"", fmt::format("compression saves {} bytes and not {}", diagnosis_.saved_bytes,
                           state_.saved_bytes.value())});
    }
    if (!is_receiving()) {
      compare(&lfs::Totals::orphans, "orphans");
    }
    segments_.compare(diagnosis_.miscounts);
  }

  lfs::Volume& volume_;
  lfs::RawAccess raw_{volume_};
  SegmentMap& segments_;
  const CheckOptions& options_;
  lfs::CheckpointRecord state_;
  Diagnosis diagnosis_{InodeGraph(volume_.superblock().hash_seed)};
  std::map<InodeNumber, FileDamage> damage_;
  uint64_t verified_blocks_ = 0;
  uint64_t bad_copies_ = 0;
  TreeWalker walker_{volume_};
  VersionWalker version_walker_{volume_};
  SharingAudit audit_{volume_, segments_};
  SnapshotDamage snapshot_damage_{volume_, [this] { show_progress(verified_blocks_); }};
  SnapshotDamage given_up_{volume_, [this] { show_progress(verified_blocks_); }};
  BlockVerifier verifier_{
      volume_,
      std::max(options_.cache_bytes / 2, options_.batch_bytes) / sizeof(BlockVerifier::Item),
      {[this](Extent block) { return segments_.segment_of(block); },
       [this](const BlockVerifier::Item& item, BlockVerifier::Fault fault) {
         note_fault(item, fault);
       },
       [this](uint64_t blocks) { show_progress(verified_blocks_ = blocks); },
       options_.visit_partials}};
};

}  // namespace

Diagnosis diagnose(lfs::Volume& volume, SegmentMap& segments, const CheckOptions& options,
                   const std::vector<InodeNumber>& of_interest,
                   const std::set<lfs::BlockName>& restored) {
  return Diagnoser(volume, segments, options).run(of_interest, restored);
}

}  // namespace tracklfs::check
