#include "check/block_history.hpp"

#include <algorithm>
#include <tuple>

#include "check/salvage.hpp"
#include "check/sharing_tables.hpp"

namespace tracklfs::check {
namespace {

Sector target_of(const lfs::Forward& forward) {
  return {forward.target};
}

bool has_valid_length(const lfs::Summary::Entry& entry) {
  const lfs::Location location{entry.extent, 0, entry.kind()};
  const bool may_be_data = entry.owner.tree == lfs::TreeKind::kContents && entry.owner.level == 0;
  return location.has_valid_length() && (may_be_data || !location.is_packed());
}

}  // namespace

BlockHistory::BlockHistory(lfs::Volume& volume, Filter is_wanted,
                           std::map<InodeNumber, uint32_t> files, const Progress& progress)
    : volume_(volume),
      is_wanted_(std::move(is_wanted)),
      incarnations_(std::move(files)),
      progress_(progress),
      next_sequence_(lfs::RawAccess(volume).store.transact(
          [](const lfs::Transaction& tx) { return tx.state().next_partial_sequence.value(); })) {
  visit_forwards(volume, [this](const lfs::Forward& forward) { forwards_.push_back(forward); });
  std::ranges::sort(forwards_, {}, target_of);
}

void BlockHistory::search(std::span<const Extent> segments, bool may_hold_live) {
  for (size_t done = 0; done < segments.size(); ++done) {
    if (!carry_on(progress_, done, segments.size())) {
      fail(EINTR, "{}: interrupted", volume_.device().info().name);
    }
    // A segment is filled from its start, so an older partial segment behind a newer one is left
    // from an earlier filling.
    uint64_t newest = 0;
    for (const lfs::Summary& summary :
         find_summaries(volume_.device(), volume_.superblock(), segments[done])) {
      newest = std::max(newest, summary.sequence);
      for (const lfs::Summary::Entry& entry : summary.entries) {
        if (summary.sequence < next_sequence_ && has_valid_length(entry)) {
          take_in(entry, {entry.extent, summary.sequence, summary.generation, segments[done].start,
                          summary.partial.start, may_hold_live && summary.sequence == newest,
                          entry.extent.start, entry.kind()});
        }
      }
    }
  }
}

void BlockHistory::take_in(const lfs::Summary::Entry& entry, Version version) {
  lfs::Owner owner = entry.owner;
  if (entry.forwarded_birth != 0) {
    const auto forwards = std::ranges::equal_range(forwards_, version.place, {}, target_of);
    const auto forward = std::ranges::find_if(
        forwards, [&](const lfs::Forward& each) { return each.birth == entry.forwarded_birth; });
    if (forward == forwards.end()) {
      return;  // it has moved on, or has been freed
    }
    version.extent.start = forward->name().address;
    version.written = entry.forwarded_birth;
    if (const auto file = incarnations_.find(owner.inode); file != incarnations_.end()) {
      owner.incarnation = file->second;
    }
  }
  if (!is_wanted_(owner)) {
    return;
  }
  if (entry.members.none()) {
    add(owner, version);
  }
  lfs::for_each_member(entry.owner.index, entry.members, [&](BlockIndex index) {
    owner.index = index;
    add(owner, version);
  });
}

void BlockHistory::add(const lfs::Owner& owner, const Version& version) {
  static constexpr size_t kMaxVersions = 16;
  const auto age = [](const Version& each) {
    return std::tuple(each.written, each.sequence, each.place);
  };
  std::vector<Version>& versions = versions_[owner];
  versions.insert(std::ranges::upper_bound(versions, age(version), std::greater(), age), version);
  versions.resize(std::min(versions.size(), kMaxVersions));
}

std::span<const BlockHistory::Version> BlockHistory::versions_of(const lfs::Owner& owner) const {
  const auto found = versions_.find(owner);
  return found == versions_.end() ? std::span<const Version>() : found->second;
}

}  // namespace tracklfs::check
