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
    Extent extent;  // as a pointer would have it
    uint64_t sequence = 0;
    lfs::Generation written = 0;
    Sector segment;
    Sector partial;
    bool may_be_live = false;
    Sector place;  // where it lies, which differs if it has a forward
    lfs::Pointer::Kind kind = lfs::Pointer::Kind::kStored;
  };
  using Filter = std::function<bool(const lfs::Owner&)>;

  // It knows nothing that was written after the checkpoint that `volume` was opened with.
  // A block that has a forward counts as written at its birth, and as its inode's in `files`.
  BlockHistory(lfs::Volume& volume, Filter is_wanted, std::map<InodeNumber, uint32_t> files,
               const Progress& progress);

  void search(std::span<const Extent> segments, bool may_hold_live);

  // The newest first.
  std::span<const Version> versions_of(const lfs::Owner& owner) const;
  const std::map<lfs::Owner, std::vector<Version>>& all() const { return versions_; }

 private:
  void take_in(const lfs::Summary::Entry& entry, Version version);
  void add(const lfs::Owner& owner, const Version& version);

  lfs::Volume& volume_;
  const Filter is_wanted_;
  const std::map<InodeNumber, uint32_t> incarnations_;
  const Progress& progress_;
  const uint64_t next_sequence_;
  std::vector<lfs::Forward> forwards_;  // by target
  std::map<lfs::Owner, std::vector<Version>> versions_;
};

}  // namespace tracklfs::check
