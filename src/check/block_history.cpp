#include "check/block_history.hpp"

#include <algorithm>

#include "check/salvage.hpp"

namespace tracklfs::check {

BlockHistory::BlockHistory(lfs::Volume& volume, Filter is_wanted, const Progress& progress)
    : volume_(volume),
      is_wanted_(std::move(is_wanted)),
      progress_(progress),
      next_sequence_(lfs::RawAccess(volume).store.transact(
          [](const lfs::Transaction& tx) { return tx.state().next_partial_sequence.value(); })) {}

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
      for (const auto& [owner, extent, forwarded_birth] : summary.entries) {
        if (summary.sequence < next_sequence_ && extent.sectors == kSectorsPerBlock &&
            is_wanted_(owner)) {
          add(owner, {extent, summary.sequence, summary.generation, segments[done].start,
                      summary.partial.start, may_hold_live && summary.sequence == newest});
        }
      }
    }
  }
}

void BlockHistory::add(const lfs::Owner& owner, const Version& version) {
  static constexpr size_t kMaxVersions = 16;
  const auto age = [](const Version& each) { return std::pair(each.sequence, each.extent.start); };
  std::vector<Version>& versions = versions_[owner];
  versions.insert(std::ranges::upper_bound(versions, age(version), std::greater(), age), version);
  versions.resize(std::min(versions.size(), kMaxVersions));
}

std::span<const BlockHistory::Version> BlockHistory::versions_of(const lfs::Owner& owner) const {
  const auto found = versions_.find(owner);
  return found == versions_.end() ? std::span<const Version>() : found->second;
}

}  // namespace tracklfs::check
