#include "check/checker.hpp"

#include <algorithm>

#include "check/repairer.hpp"
#include "check/salvage.hpp"
#include "lfs/io/fixed_area.hpp"

namespace tracklfs::check {
namespace {

CheckOptions metadata_only(CheckOptions options) {
  options.verify_data = false;
  return options;
}

}  // namespace

Checker::Checker(device::BlockDevice& device, Clock& clock, const CheckOptions& options)
    : device_(device),
      clock_(clock),
      options_(options),
      fixed_blocks_(read_fixed_blocks(device, report_)) {
  if (!fixed_blocks_.checkpoint) {
    fixed_blocks_.checkpoint = salvage_checkpoint();
  }
  visit_far_rows(device, fixed_blocks_.super, options_.visit_partials);
  const lfs::Replay replayed = replay();
  diagnosis_.emplace(diagnose(*volume_, *segments_, options_, replayed.outdated));
  take_in(diagnosis_->findings);
  // After other damage, wrong counts are no news.
  if (diagnosis_->findings.empty() && !fixed_for_replay_) {
    take_in(diagnosis_->miscounts);
  }
  for (const std::string& problem : replayed.problems) {
    take_in({{"", problem, true}});
  }
  for (const InodeNumber number : replayed.outdated) {
    take_in({{diagnosis_->graph.path_of(number), "its latest changes are lost", true}});
  }
  // The missing end may be the cause, and may still be had.
  if (report_.has_losses() && fixed_blocks_.super.volume_sectors > device.info().whole().sectors &&
      !lfs::is_badly_truncated(fixed_blocks_.super.shape(), device.info())) {
    take_in({{"", lfs::describe_truncation(fixed_blocks_.super.shape(), device.info())}});
  }
  unreadable_ = replayed.unreadable;
  if (replayed.problems.empty() && !unreadable_.empty()) {
    report_.notes.push_back(lfs::describe_unreadable(replayed) +
                            "; a mount or repair rewrites them");
  }
  std::ranges::copy(diagnosis_->notes, std::back_inserter(report_.notes));
  report_.inodes = diagnosis_->totals.inodes;
  report_.directories = diagnosis_->graph.directories();
  report_.stored_blocks = diagnosis_->stored_blocks;
  report_.journal_commits = replayed.commits;
}

void Checker::take_in(const std::vector<Finding>& findings) {
  for (const Finding& finding : findings) {
    if (reported_.insert(finding).second) {
      report_.findings.push_back(finding);
    }
  }
}

void Checker::open(const lfs::CheckpointRecord& checkpoint) {
  const lfs::VolumeOptions options{.cache_bytes = options_.cache_bytes,
                                   .journal = journal::JournalMode::kSequential};
  segments_.reset();
  volume_.emplace(device_, clock_, options, fixed_blocks_.super, checkpoint);
}

bool Checker::is_flawless(const lfs::CheckpointRecord& checkpoint) {
  open(checkpoint);
  std::vector<Finding> findings;
  SegmentMap segments(*volume_, options_.progress, findings);
  return findings.empty() && volume_->replay().problems.empty() &&
         diagnose(*volume_, segments, options_).findings.empty();
}

// The newest one in the log may be one that a power cut left unfinished.
lfs::CheckpointRecord Checker::salvage_checkpoint() {
  const std::vector<lfs::CheckpointRecord> found =
      find_logged_checkpoints(device_, fixed_blocks_.super, options_.progress);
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

// Where damage stands in the way of records, it fixes that first and tries again.
lfs::Replay Checker::replay() {
  std::vector<Finding> findings;
  open(*fixed_blocks_.checkpoint);
  lfs::Replay replayed = volume_->replay();
  const bool obstructed = !replayed.outdated.empty();
  if (obstructed) {
    open(*fixed_blocks_.checkpoint);
  }
  segments_.emplace(*volume_, options_.progress, findings);
  take_in(findings);
  if (!obstructed) {
    return replayed;
  }
  const Diagnosis before = diagnose(*volume_, *segments_, metadata_only(options_));
  take_in(before.findings);
  Repairer(*volume_, before).fix_structures();
  fixed_for_replay_ = true;
  return volume_->replay();
}

std::vector<lfs::Owner> Checker::repair() {
  lfs::require_writable_layout(fixed_blocks_.super, device_.info());
  Repairer repairer(*volume_, *diagnosis_);
  repairer.fix_structures();
  repairer.fill_lost_and_found();
  repairer.move_strays();

  repairer.drop_usage_table();
  const lfs::Totals counted = diagnose(*volume_, *segments_, metadata_only(options_)).totals;
  lfs::RawAccess(*volume_).store.transact([&](lfs::Transaction& tx) {
    for (const auto field : {&lfs::Totals::data_blocks, &lfs::Totals::metadata_blocks,
                             &lfs::Totals::inodes, &lfs::Totals::orphans}) {
      tx.edit_totals().*field = counted.*field;
    }
  });
  segments_->install();
  write_checkpoint();
  return std::move(diagnosis_->unlisted);
}

void Checker::forget_old_damage() {
  const bool has_traces = fixed_blocks_.checkpoint->damaged_blocks > 0 || segments_->has_stuck() ||
                          fixed_blocks_.has_unreadable_slot || !unreadable_.empty();
  if (has_traces && options_.verify_data) {
    write_checkpoint();
  }
}

void Checker::write_checkpoint() {
  lfs::require_writable_layout(fixed_blocks_.super, device_.info());
  restore_fixed_blocks(device_, fixed_blocks_);
  volume_->health().forget_damage();
  volume_->start_writing();
  journal::rewrite_unreadable(volume_->journal_home().device(), volume_->journal_home().region(),
                              unreadable_);
  volume_->backlog().retry_stuck_space();
  volume_->close();
  restore_far_superblocks(device_, fixed_blocks_.super);
}

}  // namespace tracklfs::check
