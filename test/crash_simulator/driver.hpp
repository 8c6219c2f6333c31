#pragma once

#include "base/random.hpp"
#include "crash_simulator/oracle.hpp"
#include "crash_simulator/simulator.hpp"
#include "geom/track_map.hpp"
#include "lfs/volume.hpp"
#include "maintenance/housekeeper.hpp"

namespace tracklfs::test {

inline constexpr uint64_t kMaxWriteBlocks = 80;

// What the workload's actions are made of: random choices among the files of one mount, and
// operations that are told to the oracle before they begin. An operation may be refused only for
// space that df does not offer; any other error is thrown, once the oracle knows that the operation
// did not happen.
class Driver {
 public:
  using Id = Model::Id;
  using PathFilter = std::function<bool(const std::string&, const ModelNode&)>;
  // Ends an action that has rightly met ENOSPC.
  struct OutOfSpace {};
  enum class Effect { kFrees, kMayTakeSpace };

  // The oracle's state is the volume's.
  Driver(Volume& its_volume, Oracle& its_oracle, Random& its_random, CrashTally& its_tally,
         TrackMap its_tracks);

  const Model& model() const { return oracle.current(); }
  InodeNumber inode_of(Id id) const { return inodes_.at(id); }
  EntryName entry_of(const std::string& path) const;
  // After the files have been replaced as a whole.
  void look_up_inodes();

  std::optional<std::string> pick_path(const PathFilter& wanted);
  std::optional<Id> pick_file();
  std::string fresh_path();
  uint64_t pick_offset(Id file);
  uint64_t pick_length();
  std::string random_text(uint64_t length);

  // Runs the operation that the oracle has just been told of.
  void attempt(Effect effect, const std::function<void()>& operation);
  Id create_at(const std::string& path, uint32_t type);
  void write(Id file, uint64_t offset, uint64_t length);
  void sync(Id file);
  void rename(const std::string& from, const std::string& to, RenameMode mode);

  bool has_open_files() const { return !open_files_.empty(); }
  void close_file();
  void close_all_files();

  Volume& volume;
  Oracle& oracle;
  Random& random;
  CrashTally& tally;
  const TrackMap tracks;  // what aligning cuts segments by
  Housekeeper housekeeper;
  bool writes_text = false;  // and not only noise
  std::string_view doing;    // the action under way, or the last one

 private:
  void hold(Id file);
  bool is_packed(Id file, BlockIndex index);

  std::map<Id, InodeNumber> inodes_;
  std::vector<Id> open_files_;
};

}  // namespace tracklfs::test
