#include "check/examination.hpp"

#include <algorithm>

#include "check/mender.hpp"
#include "check/salvage.hpp"
#include "lfs/io/fixed_area.hpp"

namespace lfs {
namespace {

CheckOptions metadata_only(CheckOptions options) {
  options.verify_data = false;
  return options;
}

}  // namespace

Examination::Examination(BlockDevice& device, Clock& clock, const CheckOptions& options)
    : device_(device), clock_(clock), options_(options), anchors_(read_anchors(device, report_)) {
  if (!anchors_.checkpoint) {
    anchors_.checkpoint = salvage_checkpoint();
  }
  const Replay replayed = replay();
  survey_.emplace(take_survey(*volume_, *segments_, options_, replayed.outdated));
  take_in(survey_->findings);
  // After other damage, wrong counts are no news.
  if (survey_->findings.empty() && !mended_for_replay_) {
    take_in(survey_->miscounts);
  }
  for (const std::string& problem : replayed.problems) {
    take_in({{"", problem, true}});
  }
  for (const InodeNumber number : replayed.outdated) {
    take_in({{survey_->census.path_of(number), "its latest changes are lost", true}});
  }
  // The missing end may be the cause, and may still be had.
  if (report_.has_losses() && anchors_.super.volume_sectors > device.info().whole().sectors &&
      !is_badly_truncated(anchors_.super, device.info())) {
    take_in({{"", describe_truncation(anchors_.super, device.info())}});
  }
  unreadable_ = replayed.unreadable;
  if (replayed.problems.empty() && !unreadable_.empty()) {
    report_.notes.push_back(describe_unreadable(replayed) + "; a mount or repair rewrites them");
  }
  std::ranges::copy(survey_->notes, std::back_inserter(report_.notes));
  report_.inodes = survey_->totals.inodes;
  report_.directories = survey_->census.directories();
  report_.stored_blocks = survey_->stored_blocks;
  report_.journal_commits = replayed.commits;
}

void Examination::take_in(const std::vector<Finding>& findings) {
  for (const Finding& finding : findings) {
    if (reported_.insert(finding).second) {
      report_.findings.push_back(finding);
    }
  }
}

void Examination::open(const CheckpointRecord& checkpoint) {
  const VolumeOptions options{.cache_bytes = options_.cache_bytes,
                              .journal = JournalMode::kSequential};
  segments_.reset();
  volume_.emplace(device_, clock_, options, anchors_.super, checkpoint);
}

bool Examination::is_flawless(const CheckpointRecord& checkpoint) {
  open(checkpoint);
  std::vector<Finding> findings;
  SegmentMap segments(*volume_, options_.progress, findings);
  return findings.empty() && volume_->replay().problems.empty() &&
         take_survey(*volume_, segments, options_).findings.empty();
}

// The newest one in the log may be one that a power cut left unfinished.
CheckpointRecord Examination::salvage_checkpoint() {
  const std::vector<CheckpointRecord> found =
      find_logged_checkpoints(device_, anchors_.super, options_.progress);
  if (found.empty()) {
    fail(EUCLEAN, "{}: both checkpoints are damaged, and the log holds no copy; restore a backup",
         device_.info().name);
  }
  const bool step_back = found.size() > 1 && found[0].clean == 0 &&
                         found[1].generation + 1 >= found[0].generation && !is_flawless(found[0]) &&
                         is_flawless(found[1]);
  if (step_back) {
    take_in({{"", "the log's newest checkpoint is not whole, so the one before it is used", true}});
  }
  return found[step_back ? 1 : 0];
}

// Where damage stands in the way of records, it mends that first and tries again.
Replay Examination::replay() {
  std::vector<Finding> findings;
  open(*anchors_.checkpoint);
  Replay replayed = volume_->replay();
  const bool obstructed = !replayed.outdated.empty();
  if (obstructed) {
    open(*anchors_.checkpoint);
  }
  segments_.emplace(*volume_, options_.progress, findings);
  take_in(findings);
  if (!obstructed) {
    return replayed;
  }
  const Survey before = take_survey(*volume_, *segments_, metadata_only(options_));
  take_in(before.findings);
  Mender(*volume_, before).mend_structures();
  mended_for_replay_ = true;
  return volume_->replay();
}

std::vector<Owner> Examination::repair() {
  Mender mender(*volume_, *survey_);
  mender.mend_structures();
  mender.fill_lost_and_found();
  mender.move_strays();

  mender.drop_usage_table();
  const Totals counted = take_survey(*volume_, *segments_, metadata_only(options_)).totals;
  RawAccess(*volume_).store.transact([&](Transaction& tx) {
    for (const auto field :
         {&Totals::data_blocks, &Totals::metadata_blocks, &Totals::inodes, &Totals::orphans}) {
      tx.edit_totals().*field = counted.*field;
    }
  });
  segments_->install();
  write_checkpoint();
  return std::move(survey_->unlisted);
}

void Examination::forget_old_damage() {
  const bool has_traces = anchors_.checkpoint->damaged_blocks > 0 || segments_->has_stuck() ||
                          anchors_.has_unreadable_slot || !unreadable_.empty();
  if (has_traces && options_.verify_data) {
    write_checkpoint();
  }
}

void Examination::write_checkpoint() {
  require_writable_layout(anchors_.super, device_.info());
  restore_anchors(device_, anchors_);
  volume_->health().forget_damage();
  volume_->start_writing();
  rewrite_unreadable(device_, anchors_.super.journal_region(), unreadable_);
  volume_->backlog().retry_stuck_space();
  volume_->close();
}

}  // namespace lfs
