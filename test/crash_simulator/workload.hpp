#pragma once

#include "base/random.hpp"
#include "crash_simulator/oracle.hpp"
#include "crash_simulator/simulator.hpp"
#include "geom/track_map.hpp"
#include "lfs/volume.hpp"
#include "maintenance/housekeeper.hpp"

namespace tracklfs::test {

// Random operations of every kind on one mount, each told to the oracle before it begins. It keeps
// the volume nearly full. An operation may be refused only for space that df does not offer; any
// other error is thrown, once the oracle knows that the operation did not happen.
class Workload {
 public:
  // The oracle's state is the volume's. `tracks` are what aligning cuts segments by.
  Workload(Volume& volume, Oracle& oracle, Random& random, CrashTally& tally, TrackMap tracks = {});

  void step();
  // Writes files until this many blocks are left.
  void fill(uint64_t spare_blocks);
  void sync_all();
  // The name of the operation under way, or of the last one.
  std::string_view doing() const { return doing_; }

 private:
  using Id = Model::Id;
  struct Action {
    std::string_view name;
    unsigned weight;
    bool takes_space;
    void (Workload::*run)();
  };
  // Ends an action that has rightly met ENOSPC.
  struct OutOfSpace {};
  enum class Effect { kFrees, kMayTakeSpace };

  const Model& model() const { return oracle_.current(); }
  template <typename Filter>
  std::optional<std::string> pick_path(const Filter& wanted);
  std::optional<Id> pick_file();
  std::string fresh_path();
  EntryName entry_of(const std::string& path) const;
  uint64_t pick_offset(Id file);
  uint64_t pick_length();
  std::string random_text(uint64_t length);

  void run(const Action& action);
  // Runs the operation that the oracle has just been told of.
  void attempt(Effect effect, const std::function<void()>& operation);
  void tell_of_zeroing(Id file, uint64_t offset, uint64_t end);

  Id create_at(const std::string& path, uint32_t type);
  void write(Id file, uint64_t offset, uint64_t length);
  void sync(Id file);
  void rename(const std::string& from, const std::string& to, RenameMode mode);
  void hold(Id file);

  void create();
  void create_many();
  void create_unnamed();
  void replace_file();
  void link();
  void unlink();
  void close_file();
  void rename();
  void write();
  void overwrite();
  void truncate();
  void allocate();
  void punch();
  void change_attributes();
  void sync_file();
  void read_repeatedly();
  void keep_house();
  void wait_for_commit();
  void run_out_of_space();
  void checkpoint();
  void advance_checkpoint();
  void clean();
  void defragment();
  void align();
  void trim();
  void remount();

  Volume& volume_;
  Oracle& oracle_;
  Random& random_;
  CrashTally& tally_;
  const TrackMap tracks_;
  Housekeeper housekeeper_;
  std::map<Id, InodeNumber> inodes_;
  std::vector<Id> open_files_;
  std::string_view doing_;
};

}  // namespace tracklfs::test
