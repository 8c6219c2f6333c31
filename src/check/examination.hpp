#pragma once

#include "check/anchors.hpp"
#include "check/survey.hpp"
#include "lfs/volume.hpp"

namespace lfs {

// One check of a volume, and the repair that may follow it. Only the repair writes.
class Examination {
 public:
  Examination(BlockDevice& device, Clock& clock, const CheckOptions& options);

  const CheckReport& report() const { return report_; }

  // Writes all its mends as one checkpoint, after which the volume mounts. Returns the blocks that
  // no summary lists, which are still to be moved.
  std::vector<Owner> repair();
  // For a clean volume: clears the count of the damage that mounts have met and the marks on stuck
  // segments, and rewrites what a power cut left unreadable.
  void forget_old_damage();

 private:
  void open(const CheckpointRecord& checkpoint);
  CheckpointRecord salvage_checkpoint();
  bool is_flawless(const CheckpointRecord& checkpoint);
  Replay replay();
  void take_in(const std::vector<Finding>& findings);
  void write_checkpoint();

  BlockDevice& device_;
  Clock& clock_;
  const CheckOptions options_;
  CheckReport report_;
  std::set<Finding> reported_;
  Anchors anchors_;
  std::optional<Volume> volume_;
  std::optional<SegmentMap> segments_;
  std::optional<Survey> survey_;
  std::vector<UnreadableExtent> unreadable_;  // in the journal
  bool mended_for_replay_ = false;
};

}  // namespace lfs
