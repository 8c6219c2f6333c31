#pragma once

#include <map>

#include "check/diagnosis.hpp"
#include "check/fixed_blocks.hpp"
#include "check/node_salvage.hpp"
#include "lfs/volume.hpp"

namespace tracklfs::check {

// One check of a volume, and the repair that may follow it. Only the repair writes.
class Checker {
 public:
  Checker(device::BlockDevice& device, Clock& clock, const CheckOptions& options);

  const CheckReport& report() const { return report_; }

  // Writes all its fixes as one checkpoint, after which the volume mounts. Returns the blocks that
  // are still to be written anew.
  std::vector<Misplaced> repair();
  // For a clean volume: clears the count of the damage that mounts have met and the marks on stuck
  // segments, and rewrites what a power cut left unreadable.
  void forget_old_damage();

 private:
  void open(const lfs::CheckpointRecord& checkpoint);
  lfs::CheckpointRecord salvage_checkpoint();
  bool is_flawless(const lfs::CheckpointRecord& checkpoint);
  void examine();
  lfs::Replay replay();
  void salvage_lost_forwards();
  void salvage_lost_nodes();
  std::vector<SalvagedNode> restored_in_snapshots();
  std::vector<InodeNumber> salvaged_inodes() const;
  void report_salvage();
  void report_restored_in_snapshots();
  std::map<InodeNumber, std::vector<SalvagedNode>> unverified_files();
  void take_in(const std::vector<Finding>& findings);
  void write_checkpoint();

  device::BlockDevice& device_;
  Clock& clock_;
  const CheckOptions options_;
  CheckReport report_;
  std::set<Finding> reported_;
  FixedBlocks fixed_blocks_;
  std::optional<lfs::Volume> volume_;
  std::optional<SegmentMap> segments_;
  std::optional<Diagnosis> diagnosis_;
  std::vector<journal::UnreadableExtent> unreadable_;  // in the journal
  std::vector<SalvagedNode> salvaged_;                 // parents before children
  std::optional<std::vector<lfs::Forward>> salvaged_forwards_;
  bool undoes_receive_ = false;
  bool fixed_for_replay_ = false;
  bool has_lost_nodes_ = false;
};

}  // namespace tracklfs::check
