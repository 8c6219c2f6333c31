#include "cleaner/cleaner.hpp"

#include <algorithm>
#include <tuple>

#include "base/error.hpp"
#include "base/log.hpp"
#include "lfs/log/stall_detector.hpp"

namespace tracklfs::cleaner {
namespace {

// Writers that are being paced wait for one round, so a round is short.
constexpr size_t kVictimsPerRound = 8;
constexpr uint64_t kNodesFreedPerRound = 256;
constexpr uint64_t kNodesFreedWithoutRoom = 4;
constexpr size_t kVictimsTriedFromReserve = 32;

// Emptying the first segment of a pair moves, and frees, the second too.
int64_t copies_of(const lfs::SegmentEntry& segment) {
  return segment.is_paired() ? 2 : 1;
}

int64_t live_blocks(const lfs::SegmentEntry& segment) {
  return copies_of(segment) *
         static_cast<int64_t>(divide_up(segment.live_sectors, kSectorsPerBlock));
}

}  // namespace

Cleaner::Cleaner(lfs::Volume& volume, const Policy& policy, HotTest is_hot)
    : volume_(volume), policy_(policy), is_hot_(std::move(is_hot)) {}

// A mutex goes to whoever asks first after it is released, which would always be a loop of rounds.
// The turnstile makes that loop queue behind a thread that is waiting.
std::unique_lock<std::mutex> Cleaner::lock_in_turn() {
  const std::lock_guard next_in_line(turnstile_);
  return std::unique_lock(volume_.upkeep_mutex());
}

bool Cleaner::reclaim_space(int64_t headroom) {
  const uint64_t rounds_before = rounds_;
  const std::unique_lock lock = lock_in_turn();
  if (rounds_ != rounds_before) {
    return true;  // the round that was waited for may have been enough
  }
  return volume_.is_writable() && work_toward(headroom);
}

bool Cleaner::work_toward(int64_t headroom, double max_utilisation) {
  retrier_.retry_if_due(headroom);
  // What waits to be freed counts as live and cannot be moved, so that goes first.
  const bool freeing = volume_.backlog().free_deferred(kNodesFreedPerRound);
  const bool frees_lack_room = freeing && volume_.backlog().frees_lack_room();
  const lfs::Space::Status space = volume_.segments().updated_space();
  const int64_t wanted = std::max(headroom, space.watermarks.bulk_reserve);
  const bool is_short = space.headroom < wanted;
  const bool checkpoint_suffices =
      space.headroom + space.pending >= std::max(wanted, space.watermarks.pace_ordinary);
  const int64_t budget = space.headroom - space.watermarks.cleaning_reserve;

  bool gained = true;
  if (is_short && checkpoint_suffices) {
    volume_.checkpoint(lfs::CheckpointReason::kFreeSpace);
  } else if (!freeing || frees_lack_room) {
    gained = budget >= space.segment ? clean_batch(budget, frees_lack_room ? 1 : max_utilisation)
                                     : clean_from_reserve();
    // The victims may hold blocks that only freeing gets rid of.
    if (frees_lack_room && volume_.segments().updated_space().reclaimable <= space.reclaimable) {
      for (uint64_t node = 0; node < kNodesFreedWithoutRoom; ++node) {
        volume_.backlog().free_deferred(1);
      }
    }
    if (!gained && is_short && (headroom > space.headroom || space.pending > 0)) {
      volume_.checkpoint(lfs::CheckpointReason::kFreeSpace);
      gained = space.pending > 0;
    }
  }
  ++rounds_;
  return gained || freeing;
}

bool Cleaner::free_deferred(uint64_t nodes) {
  const bool more = volume_.backlog().free_deferred(nodes);
  if (volume_.backlog().frees_lack_room()) {
    work_toward(0);
  }
  return more;
}

bool Cleaner::clean_batch(int64_t budget, double max_utilisation) {
  std::vector<lfs::SegmentEntry> victims = finder_.find(policy_, kVictimsPerRound, max_utilisation);
  if (victims.empty()) {
    return false;
  }
  // Half of the budget is left for the metadata that moving dirties.
  int64_t left = std::min(budget / 2, static_cast<int64_t>(volume_.limits().cleaning_batch_blocks));
  size_t taken = 0;
  while (taken < victims.size() && ((left -= live_blocks(victims[taken])) >= 0 || taken == 0)) {
    ++taken;
  }
  victims.resize(taken);

  std::ranges::sort(victims, {}, &lfs::SegmentEntry::extent);
  std::vector<lfs::LiveBlock> live = relocator_.reader().read_segments(victims);
  empty(victims, std::move(live), volume_.segments().updated_space().watermarks.reserve);
  return true;
}

// Moving can dirty more metadata than the victim frees, and the old copies of that metadata must be
// cleaned in turn. So the lower half of the reserve is spent only on a sure gain.
bool Cleaner::clean_from_reserve() {
  const std::unique_ptr<Policy> greedy = make_greedy_policy(1);
  for (const lfs::SegmentEntry& victim : finder_.find(*greedy, kVictimsTriedFromReserve)) {
    const lfs::Space::Status space = volume_.segments().updated_space();
    const int64_t half_reserve = space.watermarks.reserve / 2;
    const bool may_lose = space.cleaner_headroom - half_reserve > live_blocks(victim);
    if (live_blocks(victim) >= space.cleaner_headroom || (!may_lose && space.pending > 0)) {
      return false;
    }
    std::vector<lfs::LiveBlock> live = relocator_.reader().read_segment(victim);
    const int64_t freed = copies_of(victim) * static_cast<int64_t>(lfs::blocks_fitting(
                                                  victim.sectors, volume_.superblock()));
    const bool sure_gain = static_cast<int64_t>(relocator_.cost_of_moving(live)) <
                           std::min(freed, space.cleaner_headroom);
    if (sure_gain || may_lose) {
      empty({&victim, 1}, std::move(live), sure_gain ? 0 : half_reserve);
      return true;
    }
  }
  return false;
}

void Cleaner::empty(std::span<const lfs::SegmentEntry> victims, std::vector<lfs::LiveBlock> live,
                    int64_t floor) {
  // The heads sort survivors by age, so within a head they go by file.
  std::ranges::sort(live, {}, [](const lfs::LiveBlock& block) {
    return std::tuple(block.owner.inode, block.owner.index, block.location.start());
  });
  const auto destination_of = [this](const lfs::LiveBlock& block) {
    return is_hot_ && is_hot_(block.owner) ? lfs::Relocator::Destination::kFastBand
                                           : lfs::Relocator::Destination::kByAge;
  };
  relocator_.move(live, destination_of, floor);

  for (const lfs::SegmentEntry& victim : victims) {
    note_outcome(victim, live);
  }
}

void Cleaner::note_outcome(const lfs::SegmentEntry& victim, std::span<const lfs::LiveBlock> live) {
  const Extent extent = victim.extent();
  uint64_t movable = 0;
  uint64_t damaged = 0;
  for (const lfs::LiveBlock& block : live) {
    if (extent.contains(block.location.start())) {
      ++(block.is_read() ? movable : damaged);
    }
  }
  if (relocator_.note_outcome(victim, movable > 0) != lfs::Relocator::Outcome::kStuck) {
    return;
  }
  retrier_.note_stuck();
  // A damaged block has been reported already, but a summary that hides blocks has not.
  if (damaged == 0 && volume_.health().note_damage(extent.start)) {
    log(Severity::kError,
        "the segment at offset {} cannot be cleaned, since its summary or an index node cannot be "
        "read; run lfsctl scrub",
        byte_offset(extent.start));
  }
}

std::unique_lock<std::mutex> Cleaner::lock_with_room(uint64_t blocks) {
  for (lfs::StallDetector stall_detector;;) {
    std::unique_lock lock = lock_in_turn();
    if (!volume_.is_writable()) {
      fail(EROFS, "{}: the volume is read-only", volume_.device().info().name);
    }
    const lfs::Space::Status space = volume_.segments().updated_space();
    const int64_t wanted = space.watermarks.cleaning_reserve + static_cast<int64_t>(blocks);
    if (blocks == 0 || space.headroom >= wanted) {
      return lock;
    }
    if (!stall_detector.is_progressing(space)) {
      fail(ENOSPC, "{}: cleaning cannot free enough segments", volume_.device().info().name);
    }
    work_toward(wanted);
  }
}

CleanResult Cleaner::clean(double max_utilisation, const Progress& progress) {
  const lfs::CostTotals before = volume_.meter().totals();
  const auto cleaned = [&] {
    return volume_.meter().totals().cleaned_segments - before.cleaned_segments;
  };
  volume_.backlog().retry_stuck_space();
  // Writers may make new victims for ever, so it stops after one volume's worth.
  const uint64_t most = volume_.totals().segments;
  for (lfs::StallDetector stall_detector; carry_on(progress, cleaned(), 0) && cleaned() < most;) {
    const std::unique_lock lock = lock_with_room(0);
    if (!stall_detector.is_progressing(volume_.segments().updated_space()) ||
        !work_toward(0, max_utilisation)) {
      break;
    }
  }
  const std::unique_lock lock = lock_with_room(0);
  if (volume_.segments().updated_space().pending > 0) {
    volume_.checkpoint(lfs::CheckpointReason::kFreeSpace);
  }
  return {cleaned(), volume_.meter().totals().cleaner_written_bytes - before.cleaner_written_bytes,
          volume_.segments().free_blocks() * kBlockBytes};
}

}  // namespace tracklfs::cleaner
