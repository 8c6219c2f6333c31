#include "check/sector_owners.hpp"

#include <algorithm>

#include "check/owners.hpp"
#include "check/version_walker.hpp"
#include "lfs/io/summary_reader.hpp"

namespace tracklfs::check {
namespace {

constexpr const char* kNothingInUse = "nothing that is in use";
constexpr std::string_view kPartContents = "its contents";

std::string_view part_of_file(const lfs::Owner& owner) {
  if (owner.tree == lfs::TreeKind::kXattrs) {
    return "its extended attributes";
  }
  return owner.level == 0 ? kPartContents : "its index";
}

}  // namespace

std::optional<std::string_view> SectorOwners::fixed_use(Sector sector) const {
  const lfs::Superblock& super = volume_.superblock();
  const auto is_block_there = [&](Sector place) {
    return Extent{place, kSectorsPerBlock}.contains(sector);
  };
  if (std::ranges::any_of(lfs::kSuperblockSectors, is_block_there) ||
      std::ranges::any_of(super.far_sectors(), is_block_there)) {
    return "a copy of the superblock";
  }
  if (std::ranges::any_of(lfs::kCheckpointSectors, is_block_there)) {
    return "a copy of the checkpoint";
  }
  if (super.journal_region().extent.contains(sector) ||
      std::ranges::any_of(super.satellites(),
                          [&](Extent satellite) { return satellite.contains(sector); })) {
    return "the journal";
  }
  return std::nullopt;
}

std::optional<lfs::SegmentEntry> SectorOwners::segment_holding(Sector sector) {
  if (!segment_ || !segment_->extent().contains(sector)) {
    segment_ = volume_.segments().holding(sector);
  }
  return segment_;
}

// `sector` is an address in the original of a pair.
bool SectorOwners::find_summary(const lfs::SegmentEntry& segment, Sector sector) {
  if (summary_ && summary_->partial.contains(sector)) {
    return true;
  }
  const lfs::Superblock& super = volume_.superblock();
  Extent room{segment.is_copy() ? Sector{segment.twin} : Sector{segment.start}, segment.sectors};
  const Sector other = segment.is_copy() ? Sector{segment.start} : Sector{segment.twin};
  if (segment.is_copy()) {
    room = raw_.store.transact(
        [&](const lfs::Transaction& tx) { return raw_.usage.segment_at(tx, room.start).extent(); });
  }
  const Sector first = room.start;
  while (room.contains(sector) && !unlisted_.contains(sector)) {
    progressed_();
    summary_ = lfs::read_summary(volume_.arm(), super, room);
    if (!summary_) {
      summary_ = segment.is_paired()
                     ? lfs::read_summary(volume_.arm(), super, room, other + (room.start - first))
                     : lfs::heal_summary(volume_.arm(), super, room);
    }
    if (!summary_) {
      unlisted_ = room;
    } else if (summary_->partial.contains(sector)) {
      return true;
    } else {
      room = {summary_->partial.end(), room.end() - summary_->partial.end()};
    }
  }
  return false;
}

void SectorOwners::add(Sector sector) {
  if (const std::optional<std::string_view> use = fixed_use(sector)) {
    others_.emplace(*use);
    return;
  }
  const std::optional<lfs::SegmentEntry> segment = segment_holding(sector);
  if (!segment || segment->is_empty()) {
    others_.emplace(kNothingInUse);
    return;
  }
  const Sector original = segment->is_copy() ? segment->twin_of(sector) : sector;
  if (!find_summary(*segment, original)) {
    others_.emplace(
        "the unwritten end of a segment, or a part whose summary cannot be read; lfsctl scrub "
        "names any file that is damaged");
    return;
  }
  const auto entry = std::ranges::find_if(
      summary_->entries, [&](const auto& listed) { return listed.extent.contains(original); });
  if (entry == summary_->entries.end()) {
    const bool is_summary = original < summary_->partial.start + summary_->summary_sectors;
    others_.emplace(is_summary ? "a segment's summary, which holds no file's data" : kNothingInUse);
  } else if (blocks_.insert(entry->extent.start).second) {
    add_block(*entry, segment->is_paired());
  }
}

void SectorOwners::add_block(const lfs::Summary::Entry& entry, bool is_paired) {
  progressed_();
  const std::optional<lfs::LiveBlock> block = raw_.store.transact([&](const lfs::Transaction& tx) {
    return lfs::find_listed(tx, entry, summary_->generation);
  });
  if (!block) {
    others_.emplace(kNothingInUse);
    return;
  }
  const lfs::Owner& owner = block->owner;
  if (is_paired) {
    others_.emplace("one of two copies; lfsctl scrub restores it from the other");
  }
  if (!owner.belongs_to_inode()) {
    others_.emplace(describe(owner.tree));
    return;
  }
  snapshots_.add(owner, block->pointer);
  const bool is_in_live_files = raw_.store.transact([&](const lfs::Transaction& tx) {
    return pointer_in(tx, tx.live(), owner, block->pointer) == block->pointer;
  });
  if (!is_in_live_files) {
    return;
  }
  if (has_other_names(volume_, owner.inode)) {
    linked_.insert(owner.inode);
  }
  const auto file = files_.try_emplace({owner.inode, part_of_file(owner)}, owner.index).first;
  file->second = std::min(file->second, owner.index);
}

std::vector<Finding> SectorOwners::findings() {
  std::multimap<InodeNumber, std::string> paths;
  if (!linked_.empty()) {
    paths = find_paths(
        volume_, lfs::kRootInode, [&](InodeNumber inode) { return linked_.contains(inode); },
        progressed_);
  }
  std::vector<Finding> findings;
  for (const auto& [file, first] : files_) {
    const auto& [inode, part] = file;
    if (!paths.contains(inode)) {
      paths.emplace(inode, volume_.names().path_of(inode));
    }
    const std::string what = part == kPartContents
                                 ? fmt::format("{}, from byte {}", part, byte_offset(first))
                                 : std::string(part);
    for (auto [path, end] = paths.equal_range(inode); path != end; ++path) {
      findings.push_back({path->second, what});
    }
  }
  for (const Finding& finding : snapshots_.findings()) {
    findings.push_back({finding.path, "a part of it"});
  }
  for (const std::string& other : others_) {
    findings.push_back({"", other});
  }
  return findings;
}

}  // namespace tracklfs::check
