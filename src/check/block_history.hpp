#pragma once

#include <functional>
#include <map>
#include <vector>

#include "check/segment_map.hpp"

namespace tracklfs::check {

// The versions that the log holds of some blocks, by the word of its summaries.
class BlockHistory {
 public:
  struct Version {
    Extent extent;
    uint64_t sequence = 0;
    lfs::Generation written = 0;
    Sector segment;
    Sector partial;
    bool may_be_live = false;
  };
  using Filter = std::function<bool(const lfs::Owner&)>;

  // It knows nothing that was written after the checkpoint that `volume` was opened with.
  BlockHistory(lfs::Volume& volume, Filter is_wanted, const Progress& progress);

  void search(std::span<const Extent> segments, bool may_hold_live);

  // The newest first.
  std::span<const Version> versions_of(const lfs::Owner& owner) const;
  const std::map<lfs::Owner, std::vector<Version>>& all() const { return versions_; }

 private:
  void add(const lfs::Owner& owner, const Version& version);

  lfs::Volume& volume_;
  const Filter is_wanted_;
  const Progress& progress_;
  const uint64_t next_sequence_;
  std::map<lfs::Owner, std::vector<Version>> versions_;
};

}  // namespace tracklfs::check
