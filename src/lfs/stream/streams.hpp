#pragma once

#include "base/progress.hpp"
#include "lfs/format/stream.hpp"
#include "lfs/ops/namespace.hpp"
#include "lfs/upkeep/snapshots.hpp"

namespace tracklfs::lfs {

struct ChangedPath {
  enum class Change { kAdded, kRemoved, kModified };

  Change change;
  std::string path;  // from the root of the snapshot
};

// Compares snapshots, and carries them between volumes. Safe from any thread.
class Streams {
 public:
  struct Received {
    SnapshotInfo snapshot;
    uint64_t bytes = 0;
  };

  Streams(Parts& parts, Mutator& mutator, Snapshots& snapshots, Namespace& names)
      : parts_(parts), mutator_(mutator), snapshots_(snapshots), names_(names) {}

  // Some of the paths that differ; a rename is a removal and an addition. Moves `from`, which
  // starts at 0, on, or to nothing at the end.
  std::vector<ChangedPath> diff(std::string_view before, std::string_view after,
                                std::optional<BlockIndex>& from);

  // Returns the stream's length. Throws EINTR if `progress` stops it.
  uint64_t send(std::string_view name, const std::optional<std::string>& since,
                const StreamSink& sink, const Progress& progress = {},
                StreamForm form = StreamForm::kAsStored);

  // Either ends with the stream's snapshot, whose files are also the live ones, or changes nothing.
  // Once those are hidden, and before the first changes, it calls `require_unused`.
  Received receive(const StreamSource& source, const Progress& progress = {},
                   const std::function<void()>& require_unused = {});

 private:
  std::string path_in(const SnapshotInfo& snapshot, InodeNumber inode);
  void add_modified(const SnapshotInfo& snapshot, InodeNumber directory,
                    std::set<InodeNumber> inodes, std::vector<ChangedPath>& paths);
  std::optional<SnapshotInfo> find_base(const BeginFrame& begin);
  void require_files_as_in(const std::optional<SnapshotInfo>& base);

  Parts& parts_;
  Mutator& mutator_;
  Snapshots& snapshots_;
  Namespace& names_;
};

}  // namespace tracklfs::lfs
