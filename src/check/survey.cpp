#include "check/survey.hpp"

#include <algorithm>
#include <bit>

#include "base/crc32c.hpp"
#include "check/owners.hpp"
#include "lfs/format/records.hpp"
#include "lfs/format/seal.hpp"

namespace lfs {
namespace {

bool is_usable(InodeNumber number, const Inode& inode) {
  const bool may_be_inline = inode.is_file() || inode.is_symlink();
  if (number < kRootInode || (number == kRootInode && !inode.is_directory()) ||
      (inode.contents.level > kMaxLevel && !(may_be_inline && inode.contents.is_inline()))) {
    return false;
  }
  switch (inode.mode & S_IFMT) {
    case S_IFREG:
      return inode.size <= kMaxFileBytes;
    case S_IFDIR:
      return true;
    case S_IFLNK:
      return inode.size > 0 && inode.size <= kMaxSymlinkBytes;
    case S_IFCHR:
    case S_IFBLK:
    case S_IFIFO:
    case S_IFSOCK:
      return all_zero(inode.contents.bytes);
    default:
      return false;
  }
}

class Surveyor {
 public:
  Surveyor(Volume& volume, SegmentMap& segments, const CheckOptions& options)
      : volume_(volume),
        segments_(segments),
        options_(options),
        state_(raw_.store.transact([&](const Transaction& tx) { return tx.state(); })) {}

  Survey run(const std::vector<InodeNumber>& of_interest) {
    for (const InodeNumber number : of_interest) {
      survey_.census.want_path(number);
    }
    segments_.start_counting();
    survey_inode_table();
    verifier_.finish();  // now, so that the census can keep the names of damaged files
    survey_.census.trace(
        [this](InodeNumber number, const Inode& inode, const Census::BucketVisitor& visit) {
          return walk_metadata(inode.contents, owner_in(TreeKind::kContents, number, inode), visit);
        },
        survey_.findings);
    survey_bitmap(TreeKind::kInodeBitmap, [](const Census::Member&) { return true; });
    survey_bitmap(TreeKind::kOrphans, &Census::Member::is_orphan);
    survey_graveyard();
    survey_usage_trees();
    if (state_.log_copy != 0) {
      // Replay has changed the state since, but all sealed blocks have the same checksum.
      Block sealed{};
      seal(sealed);
      note_stored({state_.log_copy_extent(), crc32c(sealed)}, 0, {TreeKind::kCheckpoint});
    }
    verifier_.finish();
    report_files();
    report_totals();
    return std::move(survey_);
  }

 private:
  struct FileDamage {
    uint64_t blocks = 0;
    BlockIndex first{UINT64_MAX};
    bool lost_earlier = false;
    bool malformed = false;
  };

  static Owner owner_in(TreeKind tree, InodeNumber number, const Inode& inode) {
    return {tree, number, inode.generation};
  }

  void report(std::string what, bool loss = false) {
    survey_.findings.push_back({"", std::move(what), loss});
  }

  void show_progress(uint64_t blocks) const {
    const uint64_t total = state_.totals.live_sectors / kSectorsPerBlock;
    if (!carry_on(options_.progress, std::min(blocks, total), total)) {
      fail(EINTR, "{}: interrupted", volume_.device().info().name);
    }
  }

  void note_stored(const Location& location, Generation birth, const Owner& owner) {
    segments_.count(location.extent, birth);
    if (++survey_.stored_blocks % kInodesPerBlock == 0) {
      show_progress(options_.verify_data ? verified_blocks_ : survey_.stored_blocks);
    }
    if (options_.verify_data) {
      verifier_.add(location, owner);
    } else if (!segments_.segment_of(location.extent)) {
      note_fault({location, owner}, BlockVerifier::Fault::kUnlisted);
    }
  }

  void note_fault(const BlockVerifier::Item& item, BlockVerifier::Fault fault) {
    const Owner& owner = item.owner;
    if (fault == BlockVerifier::Fault::kUnlisted) {
      const bool in_segment = segments_.segment_of(item.location.extent).has_value();
      (in_segment ? survey_.unlisted : survey_.strays).push_back(owner);
    } else if (const Census::Member* member = std::as_const(survey_.census).find(owner.inode);
               member != nullptr && member->type == S_IFREG && owner.tree == TreeKind::kContents &&
               owner.level == 0) {
      survey_.file_mends.push_back({Mend::Kind::kLose, owner});
      note_lost(owner, 1);
    } else {
      // Other metadata could be read a moment ago, so the next look will tell.
      report(fmt::format("{} is damaged", describe(owner.tree)));
    }
  }

  FileDamage& damage_of(InodeNumber number) {
    survey_.census.want_path(number);
    return damage_[number];
  }

  void note_lost(const Owner& owner, uint64_t blocks) {
    FileDamage& damage = damage_of(owner.inode);
    damage.blocks += blocks;
    damage.first = std::min(damage.first, owner.index);
  }

  TreeWalker::Result walk(Entries root, const Owner& owner, Census::BucketVisitor read,
                          BlockIndex end = {UINT64_MAX}) {
    const auto stored = [this](const Pointer& pointer, const Location& location,
                               const Owner& its_owner) {
      note_stored(location, pointer.birth, its_owner);
    };
    return walker_.walk(root, owner, {stored, std::move(read), end});
  }

  // False if the tree is flawed.
  template <size_t kBytes>
  bool walk_metadata(const TreeRoot<kBytes>& root, const Owner& owner,
                     const Census::BucketVisitor& read) {
    TreeWalker::Result result = walk(Root(root).entries(), owner, read);
    survey_.totals.metadata_blocks += result.counts.blocks + result.counts.index_nodes;
    if (owner.tree == TreeKind::kInodeTable) {
      survey_.table_mends = result.mends;
    }
    return root.level <= kMaxLevel && result.mends.empty();
  }

  void survey_inode_table() {
    const bool whole = walk_metadata(
        state_.inode_table, {TreeKind::kInodeTable}, [this](BlockIndex index, const Block& block) {
          InodeNumber number{index.value * kInodesPerBlock};
          for (const Inode& inode : view_as<std::array<Inode, kInodesPerBlock>>(block)) {
            if (!all_zero(bytes_of(inode))) {
              survey_inode(number, inode);
            }
            ++number;
          }
        });
    if (!whole) {
      report("the inode table is damaged",
             std::ranges::count(survey_.table_mends, Mend::Kind::kCut, &Mend::kind) > 0);
    }
  }

  void survey_inode(InodeNumber number, const Inode& inode) {
    if (!is_usable(number, inode) || (inode.is_symlink() && !survey_symlink(number, inode))) {
      survey_.unusable_inodes.insert(number);
      report(fmt::format("inode {} is damaged", number.value), true);
      return;
    }
    survey_.census.add(number, inode);
    if (inode.is_file()) {
      survey_file(number, inode);
    }
    if (!survey_xattrs(number, inode)) {
      survey_.unusable_xattrs.insert(number);
      survey_.census.want_path(number);
    }
  }

  bool survey_symlink(InodeNumber number, const Inode& inode) {
    if (inode.contents.is_inline()) {
      return inode.size <= inode.contents.bytes.size();
    }
    std::vector<BlockIndex> blocks;
    return walk_metadata(inode.contents, owner_in(TreeKind::kContents, number, inode),
                         [&](BlockIndex index, const Block&) { blocks.push_back(index); }) &&
           blocks == std::vector{BlockIndex{0}};
  }

  void survey_file(InodeNumber number, const Inode& inode) {
    const BlockIndex end = block_at(round_up(inode.size, kBlockBytes));
    const TreeWalker::Result result =
        walk(Root(inode.contents).entries(), owner_in(TreeKind::kContents, number, inode), {}, end);
    survey_.totals.data_blocks += result.counts.blocks;
    survey_.totals.metadata_blocks += result.counts.index_nodes;
    if (result.lost_earlier) {
      damage_of(number).lost_earlier = true;
    }
    for (const Mend& mend : result.mends) {
      survey_.file_mends.push_back(mend);
      if (mend.kind == Mend::Kind::kLose) {
        note_lost(mend.owner, std::min(blocks_under(mend.owner.level), end - mend.owner.index));
      } else {
        damage_of(number).malformed = true;
      }
    }
  }

  bool survey_xattrs(InodeNumber number, const Inode& inode) {
    if (inode.xattr_bytes == 0) {
      return all_zero(bytes_of(inode.xattrs));
    }
    std::string bytes;
    bool in_order = inode.xattr_bytes <= kMaxXattrTotalBytes;
    const bool whole = walk_metadata(inode.xattrs, owner_in(TreeKind::kXattrs, number, inode),
                                     [&](BlockIndex index, const Block& block) {
                                       in_order = in_order && byte_offset(index) == bytes.size() &&
                                                  bytes.size() < inode.xattr_bytes;
                                       bytes += in_order ? as_text(block) : "";
                                     });
    try {
      return whole && in_order &&
             encode_xattrs(decode_xattrs(text_bytes(bytes))).size() == inode.xattr_bytes;
    } catch (const Error&) {
      return false;
    }
  }

  void survey_bitmap(TreeKind kind, const std::function<bool(const Census::Member&)>& belongs) {
    const Census& census = survey_.census;
    uint64_t found = 0;
    bool right = true;
    const auto read = [&](BlockIndex index, const Block& block) {
      InodeNumber base{index.value * kBlockBytes * 8};
      for (const le64& stored : view_as<std::array<le64, kBlockBytes / 8>>(block)) {
        for (uint64_t word = stored; word != 0; word &= word - 1) {
          const Census::Member* member = census.find(base + std::countr_zero(word));
          right = right && member != nullptr && belongs(*member);
          ++found;
        }
        base += 64;
      }
    };
    const bool whole = walk_metadata(*state_.root_of(kind), {kind}, read);
    const uint64_t wanted = std::ranges::count_if(census.members(), belongs);
    (kind == TreeKind::kOrphans ? survey_.totals.orphans : survey_.totals.inodes) = wanted;
    if (!whole || !right || found != wanted) {
      report(fmt::format("{} is {}", describe(kind), whole ? "wrong" : "damaged"));
    }
  }

  // What lies in the graveyard has no owner, and no one will read it. It only takes up space.
  void survey_graveyard() {
    const TreeWalker::Visitor count_only{
        [this](const Pointer& pointer, const Location& location, const Owner&) {
          segments_.count(location.extent, pointer.birth);
        }};
    uint64_t seen = 0;
    bool sound = true;
    const auto read = [&](BlockIndex index, const Block& block) {
      sound = sound && index.value * kGraveyardEntriesPerBlock == seen;
      for (const GraveyardEntry& entry :
           view_as<std::array<GraveyardEntry, kGraveyardEntriesPerBlock>>(block)) {
        if (seen == state_.totals.graveyard_entries) {
          break;
        }
        ++seen;
        const Branch top{entry.pointer};
        sound =
            sound && entry.pointer.is_stored() && entry.level > 0 && entry.level <= kMaxLevel &&
            std::ranges::all_of(walker_.walk({bytes_of(top), entry.level}, {}, count_only).mends,
                                [](const Mend& mend) { return mend.kind == Mend::Kind::kRecount; });
      }
    };
    if (!walk_metadata(state_.graveyard, {TreeKind::kGraveyard}, read) || !sound ||
        seen != state_.totals.graveyard_entries) {
      report(fmt::format("{} is damaged", describe(TreeKind::kGraveyard)));
    }
  }

  void survey_usage_trees() {
    for (const TreeKind kind : {TreeKind::kUsageTable, TreeKind::kUsageIndex}) {
      if (!walk_metadata(*state_.root_of(kind), {kind}, [](BlockIndex, const Block&) {})) {
        report(fmt::format("{} is damaged", describe(kind)));
      }
    }
  }

  void report_file(const std::string& path, const FileDamage& damage) {
    if (damage.blocks > 0) {
      survey_.findings.push_back({path,
                                  fmt::format("lost blocks: {}, the first at byte {}",
                                              damage.blocks, byte_offset(damage.first)),
                                  true});
    }
    if (damage.malformed) {
      survey_.findings.push_back({path, "its block map is malformed"});
    }
    if (damage.lost_earlier) {
      survey_.notes.push_back(fmt::format("{}: {}", path, kLostEarlier));
    }
  }

  void report_files() {
    for (const auto& [number, damage] : damage_) {
      for (const std::string& path : survey_.census.paths_of(number)) {
        report_file(path, damage);
      }
    }
    for (const InodeNumber number : survey_.unusable_xattrs) {
      for (const std::string& path : survey_.census.paths_of(number)) {
        survey_.findings.push_back({path, "its extended attributes and ACLs are lost", true});
      }
    }
    if (const size_t blocks = survey_.unlisted.size() + survey_.strays.size(); blocks > 0) {
      report(fmt::format("segment summaries are damaged: {} blocks are listed in none", blocks));
    }
  }

  void report_totals() {
    const auto compare = [&](le64 Totals::* field, const char* name) {
      if (state_.totals.*field != survey_.totals.*field) {
        survey_.miscounts.push_back(
            {"", fmt::format("there are {} {} and not {}", (survey_.totals.*field).value(), name,
                             (state_.totals.*field).value())});
      }
    };
    compare(&Totals::data_blocks, "blocks of data");
    compare(&Totals::metadata_blocks, "blocks of metadata");
    compare(&Totals::inodes, "inodes");
    compare(&Totals::orphans, "orphans");
    segments_.compare(survey_.miscounts);
  }

  Volume& volume_;
  RawAccess raw_{volume_};
  SegmentMap& segments_;
  const CheckOptions& options_;
  CheckpointRecord state_;
  Survey survey_{Census(volume_.superblock().hash_seed)};
  std::map<InodeNumber, FileDamage> damage_;
  uint64_t verified_blocks_ = 0;
  TreeWalker walker_{volume_};
  BlockVerifier verifier_{volume_,
                          options_.cache_bytes / 2 / sizeof(BlockVerifier::Item),
                          {[this](Extent block) { return segments_.segment_of(block); },
                           [this](const BlockVerifier::Item& item, BlockVerifier::Fault fault) {
                             note_fault(item, fault);
                           },
                           [this](uint64_t blocks) { show_progress(verified_blocks_ = blocks); },
                           options_.visit_pieces}};
};

}  // namespace

Survey take_survey(Volume& volume, SegmentMap& segments, const CheckOptions& options,
                   const std::vector<InodeNumber>& of_interest) {
  return Surveyor(volume, segments, options).run(of_interest);
}

}  // namespace lfs
