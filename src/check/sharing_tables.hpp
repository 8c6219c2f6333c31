// Reading whole the lists and the forwarding table, without trusting them.
#pragma once

#include <functional>

#include "lfs/raw_access.hpp"
#include "lfs/tables/run_lists.hpp"

namespace tracklfs::check {

// Stands for a multiset of names, so that two can be compared without keeping either.
class NameDigest {
 public:
  void add(lfs::BlockName name);
  void add(const lfs::BlockRun& run);
  bool operator==(const NameDigest&) const = default;

 private:
  uint64_t count_ = 0;
  uint64_t sum_ = 0;
};

// Returns how many blocks the list has; none if it is damaged.
std::optional<uint64_t> visit_runs(lfs::Volume& volume, lfs::RunListId list,
                                   const std::function<void(const lfs::BlockRun&)>& visit);

// Visits those that can be read, in order. False if the table is damaged.
bool visit_forwards(lfs::Volume& volume, const std::function<void(const lfs::Forward&)>& visit);

// Where each block of a run lies.
std::vector<Extent> places_of(lfs::Volume& volume, const lfs::BlockRun& run);

}  // namespace tracklfs::check
