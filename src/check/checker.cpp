#include "check/checker.hpp"

#include <algorithm>

#include "check/owners.hpp"
#include "check/repairer.hpp"
#include "check/salvage.hpp"
#include "check/sharing_repair.hpp"
#include "check/snapshot_damage.hpp"
#include "check/unverified_list.hpp"
#include "lfs/io/fixed_area.hpp"
#include "lfs/tables/owner.hpp"
#include "lfs/tables/snapshot_table.hpp"

namespace tracklfs::check {
namespace {

constexpr std::string_view kRebuiltNode =
    "an index node is damaged; the one rebuilt from the log has its checksum";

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
  if (fixed_blocks_.far_source && fixed_blocks_.checkpoint->clean == 0 &&
      !fixed_blocks_.super.has_journal_device()) {
    take_in({{"",
              "the volume was in use, and its last commits may have been lost with the start of "
              "the journal",
              true}});
  }
  const CheckReport so_far = report_;
  const auto examine_again = [&] {
    report_ = so_far;
    reported_ = {so_far.findings.begin(), so_far.findings.end()};
    has_lost_nodes_ = false;
    examine();
  };
  examine();
  if (!diagnosis_->sharing.sound_forwards) {
    salvage_lost_forwards();
    examine_again();
  }
  // A repair is then for the files that the volume would return to.
  if (!report_.clean() && lfs::RawAccess(*volume_).store.transact([](const lfs::Transaction& tx) {
        return tx.snapshots().receive_base() != nullptr;
      })) {
    undoes_receive_ = true;
    examine_again();
  }
  if (has_lost_nodes_) {
    salvage_lost_nodes();
    examine_again();
  }
}

void Checker::examine() {
  const lfs::Replay replayed = replay();
  std::vector<InodeNumber> of_interest = salvaged_inodes();
  std::ranges::copy(replayed.outdated, std::back_inserter(of_interest));
  std::set<lfs::BlockName> restored;
  for (const SalvagedNode& node : restored_in_snapshots()) {
    restored.insert(lfs::BlockName::of(node.pointer));
  }
  diagnosis_.emplace(diagnose(*volume_, *segments_, options_, of_interest, restored));
  has_lost_nodes_ = has_lost_nodes_ || !diagnosis_->lost_nodes.empty();
  take_in(diagnosis_->findings);
  report_salvage();
  report_restored_in_snapshots();
  if (salvaged_forwards_) {
    take_in({{"", fmt::format("{} is damaged", describe(lfs::TreeKind::kForwards))}});
  }
  if (undoes_receive_) {
    take_in({{"", "a receive was interrupted, and a repair takes it back"}});
  }
  // After other damage, wrong counts are no news.
  if (diagnosis_->findings.empty() && !fixed_for_replay_ && salvaged_.empty() &&
      !salvaged_forwards_ && !undoes_receive_) {
    take_in(diagnosis_->miscounts);
  }
  for (const std::string& problem : replayed.problems) {
    take_in({{"", problem, true}});
  }
  for (const InodeNumber number : replayed.outdated) {
    take_in({{diagnosis_->graph.path_of(number), "its latest changes are lost", true}});
  }
  // The missing end may be the cause, and may still be had.
  if (report_.has_losses() && is_cut_short(fixed_blocks_.super, device_.info()) &&
      !lfs::is_badly_truncated(fixed_blocks_.super.shape(), device_.info())) {
    take_in({{"", lfs::describe_truncation(fixed_blocks_.super.shape(), device_.info())}});
  }
  unreadable_ = replayed.unreadable;
  if (replayed.problems.empty() && !unreadable_.empty()) {
    report_.notes.push_back(lfs::describe_unreadable(replayed) +
                            "; a mount or repair rewrites them");
  }
  std::ranges::copy(diagnosis_->notes, std::back_inserter(report_.notes));
  std::ranges::copy(recall_unverified_lists(*volume_), std::back_inserter(report_.notes));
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
  lfs::RawAccess(*volume_).store.transact(lfs::load_snapshots);
  if (salvaged_forwards_) {
    install_forwards(*volume_, *salvaged_forwards_);
  }
  if (undoes_receive_) {
    undo_receive(*volume_);
  }
  for (const SalvagedNode& node : salvaged_) {
    graft(*volume_, node);
  }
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
  const auto is_twin = [this](const lfs::CheckpointRecord& record, Sector place) {
    open(record);
    return volume_->twins().twin_of({record.log_copy}) == place;
  };
  const auto [found, superseded, newest_is_lost] =
      find_logged_checkpoints(device_, fixed_blocks_.super, is_twin, options_.progress);
  if (superseded && fixed_blocks_.far_source) {
    fail(EUCLEAN,
         "{}: the only superblock, at offset {}, is left from a volume that a later one has "
         "overwritten; restore a backup",
         device_.info().name, byte_offset(*fixed_blocks_.far_source));
  }
  if (found.empty()) {
    fail(EUCLEAN, "{}: both checkpoints are damaged, and the log holds no copy; restore a backup",
         device_.info().name);
  }
  if (newest_is_lost) {
    take_in({{"",
              "the newest checkpoint is lost from the log too, so an earlier one is used; any file "
              "may be an older version",
              true}});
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
  fixed_for_replay_ = obstructed;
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
  has_lost_nodes_ = !before.lost_nodes.empty();
  return volume_->replay();
}

void Checker::salvage_lost_forwards() {
  open(*fixed_blocks_.checkpoint);
  std::vector<Finding> reported_later;
  const SegmentMap segments(*volume_, options_.progress, reported_later);
  salvaged_forwards_ = salvage_forwards(*volume_, segments, options_.progress);
}

// Each round may bring to light lost nodes under those that it has salvaged.
void Checker::salvage_lost_nodes() {
  open(*fixed_blocks_.checkpoint);
  std::vector<Finding> reported_later;
  SegmentMap segments(*volume_, options_.progress, reported_later);
  std::set<std::pair<lfs::Owner, Sector>> tried;
  for (;;) {
    std::vector<LostNode> lost = diagnose(*volume_, segments, metadata_only(options_)).lost_nodes;
    std::erase_if(lost, [&](const LostNode& node) {
      return !tried.emplace(node.owner, node.branch.pointer.sector()).second;
    });
    if (lost.empty()) {
      return;
    }
    std::map<lfs::Generation, std::vector<LostNode>> by_version;
    for (const LostNode& node : lost) {
      by_version[node.snapshot].push_back(node);
    }
    for (const auto& [version, nodes] : by_version) {
      for (SalvagedNode& node : salvage_nodes(*volume_, segments, nodes, options_.progress)) {
        graft(*volume_, node);
        salvaged_.push_back(std::move(node));
      }
    }
  }
}

std::vector<SalvagedNode> Checker::restored_in_snapshots() {
  std::vector<SalvagedNode> nodes;
  lfs::RawAccess(*volume_).store.transact([&](const lfs::Transaction& tx) {
    std::ranges::copy_if(salvaged_, std::back_inserter(nodes), [&](const SalvagedNode& node) {
      return node.verified && tx.is_shared(node.pointer);
    });
  });
  return nodes;
}

void Checker::report_restored_in_snapshots() {
  SnapshotDamage damage(*volume_, [] {});
  for (const SalvagedNode& node : restored_in_snapshots()) {
    damage.add(node.owner, node.pointer);
  }
  for (const Finding& finding : damage.findings()) {
    if (finding.what != kDamagedInode) {
      take_in({{finding.path, std::string(kRebuiltNode)}});
    }
  }
}

std::vector<InodeNumber> Checker::salvaged_inodes() const {
  std::vector<InodeNumber> numbers;
  for (const SalvagedNode& node : salvaged_) {
    std::ranges::copy(node.inodes_concerned(), std::back_inserter(numbers));
  }
  return numbers;
}

// Those that the journal has not deleted since.
std::map<InodeNumber, std::vector<SalvagedNode>> Checker::unverified_files() {
  std::map<InodeNumber, std::vector<SalvagedNode>> files;
  for (const SalvagedNode& node : salvaged_) {
    if (!node.verified && node.owner.belongs_to_inode() &&
        std::as_const(diagnosis_->graph).find(node.owner.inode) != nullptr &&
        lfs::RawAccess(*volume_).store.transact([&](const lfs::Transaction& tx) {
          return lfs::find_root(tx, tx.live(), node.owner).has_value();
        })) {
      files[node.owner.inode].push_back(node);
    }
  }
  return files;
}

void Checker::report_salvage() {
  const InodeGraph& graph = diagnosis_->graph;
  const auto report_each_name = [&](InodeNumber number, const std::string& what, bool loss) {
    for (const std::string& path :
         graph.find(number) != nullptr ? graph.paths_of(number) : std::vector<std::string>()) {
      take_in({{path, what, loss}});
    }
  };
  for (const SalvagedNode& node : salvaged_) {
    if (node.snapshot != 0) {
      continue;
    }
    const bool in_table = node.owner.tree == lfs::TreeKind::kInodeTable;
    if (node.verified) {
      const std::string what(kRebuiltNode);
      take_in({in_table ? Finding{"", "the inode table: " + what}
                        : Finding{graph.path_of(node.owner.inode), what}});
    } else if (in_table) {
      take_in({{"",
                "the inode table: an index node is damaged, and the one rebuilt from the log is "
                "unverified",
                true}});
      for (const InodeNumber number : node.inodes_concerned()) {
        report_each_name(number, "it could not be verified, and may be an older version", true);
      }
    }
  }
  for (const auto& [number, nodes] : unverified_files()) {
    report_each_name(
        number,
        fmt::format(
            "what the log has for its lost blocks could not be verified, and goes to /{}/{}",
            InodeGraph::kLostAndFound, Repairer::unverified_name(number)),
        true);
  }
}

std::vector<Misplaced> Checker::repair() {
  lfs::require_writable_layout(fixed_blocks_.super, device_.info());
  Repairer repairer(*volume_, *diagnosis_);
  repairer.fix_structures();
  repairer.fill_lost_and_found();
  for (const auto& [number, nodes] : unverified_files()) {
    repairer.keep_unverified(number, nodes);
  }
  repairer.move_strays();
  const auto spare_blocks =
      static_cast<uint64_t>(std::max<int64_t>(volume_->segments().space().headroom / 2, 1));
  if (const std::string list =
          list_unverified(diagnosis_->graph, salvaged_, spare_blocks * kBlockBytes);
      !list.empty()) {
    repairer.leave_text(kUnverifiedList, list);
  }
  rebuild_sharing(*volume_, *diagnosis_, options_.progress);

  repairer.drop_usage_table();
  const Diagnosis counted = diagnose(*volume_, *segments_, metadata_only(options_));
  lfs::RawAccess(*volume_).store.transact([&](lfs::Transaction& tx) {
    for (const auto field : {&lfs::Totals::data_blocks, &lfs::Totals::metadata_blocks,
                             &lfs::Totals::inodes, &lfs::Totals::orphans}) {
      tx.edit_totals().*field = counted.totals.*field;
    }
    tx.state().saved_bytes = counted.saved_bytes;
    tx.state().snapshots.set_held_bytes(counted.sharing.held_bytes);
  });
  segments_->install();
  write_checkpoint();
  std::vector<Misplaced> misplaced;
  for (const SalvagedNode& node : restored_in_snapshots()) {
    misplaced.push_back({node.owner, node.pointer.birth, node.verified});
  }
  std::ranges::move(diagnosis_->unlisted, std::back_inserter(misplaced));
  return misplaced;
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
