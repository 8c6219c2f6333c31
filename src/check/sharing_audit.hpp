#pragma once

#include <map>

#include "check/segment_map.hpp"
#include "check/sharing_tables.hpp"
#include "check/version_walker.hpp"

namespace tracklfs::check {

// Accounts for the blocks that take up space and are not the live files': each is on one list, or
// among the deferred frees, or has just died. It keeps two digests for each snapshot, and nothing
// for each block.
class SharingAudit {
 public:
  struct Verdict {
    bool whole_table = true;  // of the snapshots
    bool sound_lists = true;  // all can be read, and each has an owner
    bool sound_forwards = true;
    uint64_t held_bytes = 0;  // as it should be
  };

  // It counts the blocks in `segments`.
  SharingAudit(lfs::Volume& volume, SegmentMap& segments);

  void note_live(const lfs::Pointer& pointer, const lfs::Location& location);
  // False if it is malformed, or a part of it cannot be read.
  bool note_deferred(const lfs::DeferredFree& entry);
  // For all that VersionWalker::walk_held() finds.
  void note_held(const lfs::Snapshot& snapshot, const VersionWalker::Reached& block);
  // Reads the lists and the forwards, and compares them with all that was noted.
  Verdict finish(std::vector<Finding>& miscounts);

 private:
  struct Account {
    NameDigest reached;
    NameDigest listed;  // or on their way to the list
  };

  void count(lfs::BlockName name, Extent place);
  void count(const lfs::BlockRun& run);
  void route(const lfs::BlockRun& run, lfs::Generation death);
  void read_lists();
  void read_deaths();
  void compare(std::vector<Finding>& miscounts);

  lfs::Volume& volume_;
  lfs::RawAccess raw_{volume_};
  SegmentMap& segments_;
  VersionWalker walker_{volume_};
  Verdict verdict_;
  lfs::SnapshotSet snapshots_;
  lfs::Generation now_ = 0;
  std::map<lfs::Generation, Account> accounts_;
  NameDigest moved_;
  // What lies under a lost node may be listed and cannot be reached. So the lists of the snapshots
  // up to the newest that has such a node cannot be compared.
  lfs::Generation last_with_lost_node_ = 0;
};

}  // namespace tracklfs::check
