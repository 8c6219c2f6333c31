#include "check/repair.hpp"

#include <algorithm>

#include "base/crc32c.hpp"
#include "check/checker.hpp"
#include "check/version_walker.hpp"
#include "cleaner/cleaner.hpp"

namespace tracklfs::check {
namespace {

// The first snapshot that has the block may have lost the way to it.
lfs::View holder_of(const lfs::Transaction& tx, const Misplaced& block) {
  const lfs::Snapshot* holder =
      block.snapshot != 0 ? tx.snapshots().first_from(block.snapshot) : nullptr;
  while (holder != nullptr && !pointer_in(tx, lfs::View::of(*holder), block.owner)) {
    holder = tx.snapshots().first_from(holder->generation() + 1);
  }
  return holder != nullptr ? lfs::View::of(*holder) : tx.live();
}

// False if there was no room for all of them.
bool rehouse(lfs::Volume& volume, cleaner::Cleaner& cleaner, std::span<const Misplaced> misplaced) {
  // A block of a sparse file may take index nodes and an inode's block with it.
  static constexpr uint64_t kRoomPerBlock = 4;
  std::unique_lock<std::mutex> lock;
  try {
    lock = cleaner.lock_with_room(misplaced.size() * kRoomPerBlock);
  } catch (const Error& error) {
    if (error.code() != ENOSPC) {
      throw;
    }
    return false;
  }
  std::vector<lfs::LiveBlock> blocks;
  for (const Misplaced& each : misplaced) {
    lfs::LiveBlock block = lfs::RawAccess(volume).store.transact([&](const lfs::Transaction& tx) {
      lfs::LiveBlock found = lfs::look_up(tx, holder_of(tx, each), each.owner);
      if (each.contents && crc32c(*each.contents) == found.location.checksum) {
        tx.cache(found.location, each.contents, found.content);
      }
      return found;
    });
    if (block.location.has_valid_length()) {
      blocks.push_back(std::move(block));
    }
  }
  volume.relocator().reader().read_blocks(blocks);
  volume.relocator().move(
      blocks, [](const lfs::LiveBlock&) { return lfs::Relocator::Destination::kByAge; }, 0);
  return true;
}

// The cleaner finds blocks by their summaries, so those that none lists would stay for ever.
void move_unlisted(device::BlockDevice& device, Clock& clock, const CheckOptions& options,
                   std::span<const Misplaced> misplaced) {
  static constexpr size_t kMovedAtOnce = 16;
  lfs::Volume volume(
      device, clock,
      {.cache_bytes = options.cache_bytes, .journal = journal::JournalMode::kSequential});
  const std::unique_ptr<cleaner::Policy> policy = cleaner::make_greedy_policy(1);
  cleaner::Cleaner cleaner(volume, *policy);
  for (size_t done = 0; done < misplaced.size(); done += kMovedAtOnce) {
    if (!carry_on(options.progress, done, misplaced.size()) ||
        !rehouse(volume, cleaner,
                 misplaced.subspan(done, std::min(kMovedAtOnce, misplaced.size() - done)))) {
      break;
    }
  }
  volume.close();
}

void add_new_losses(const CheckReport& later, CheckReport& found) {
  for (const Finding& finding : later.findings) {
    if (finding.loss && std::ranges::count(found.findings, finding) == 0) {
      found.findings.push_back(finding);
    }
  }
}

}  // namespace

RepairReport repair_volume(device::BlockDevice& device, Clock& clock, const CheckOptions& options,
                           RepairScope scope, const std::function<void()>& before_changing) {
  // A failing drive may show more damage each time that it is read.
  static constexpr unsigned kMaxRounds = 6;
  RepairReport result;
  std::vector<Misplaced> unlisted;
  for (unsigned round = 0;; ++round) {
    if (!unlisted.empty()) {
      move_unlisted(device, clock, options, unlisted);
    }
    Checker checker(device, clock, options);
    result.remaining = checker.report();
    if (round == 0) {
      result.found = result.remaining;
    }
    if (result.remaining.clean()) {
      checker.forget_old_damage();
      return result;
    }
    if (round == kMaxRounds || (scope == RepairScope::kLossless && result.remaining.has_losses())) {
      return result;
    }
    if (round > 0) {
      add_new_losses(result.remaining, result.found);
    } else if (before_changing) {
      before_changing();
    }
    unlisted = checker.repair();
    result.repaired = true;
  }
}

}  // namespace tracklfs::check
