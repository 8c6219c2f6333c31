#include "maintenance/scatter_ledger.hpp"

#include <algorithm>

namespace tracklfs::maintenance {
namespace {

// A rewritten block is read and written, and its old place may have to be cleaned.
constexpr uint64_t kTransfersToRewrite = 3;

}  // namespace

void ScatterLedger::add(const lfs::ScatteredStretch& part) {
  const Key key{part.file.inode, part.file.incarnation, part.range.first.value / kRegionBlocks};
  auto place = regions_.find(key);
  if (place == regions_.end()) {
    watched_.push_front({key, {part.file, part.range}});
    place = regions_.emplace(key, watched_.begin()).first;
  }
  Region& region = *place->second;
  lfs::BlockRange& range = region.seen.range;
  range = {std::min(range.first, part.range.first), std::max(range.end, part.range.end)};
  region.seen.loss += part.loss;
  region.scanned_blocks += part.range.end - part.range.first;
  if (!region.due) {
    const uint64_t blocks = range.end - range.first;
    region.due = 2 * region.scanned_blocks >= 3 * blocks &&
                 region.seen.loss >= kTransfersToRewrite * blocks * kSectorsPerBlock;
    Queue& queue = region.due ? due_ : watched_;
    queue.splice(queue.begin(), watched_, place->second);
  }
  if (regions_.size() > kMaxRegions) {
    Queue& queue = watched_.empty() ? due_ : watched_;
    regions_.erase(queue.back().key);
    queue.pop_back();
  }
}

bool ScatterLedger::note(const lfs::ScatteredStretch& stretch) {
  const std::lock_guard lock(mutex_);
  const bool had_due = !due_.empty();
  const auto [first, end] = stretch.range;
  for (BlockIndex next = first; next < end;) {
    const BlockIndex until = std::min(end, BlockIndex{round_up(next.value + 1, kRegionBlocks)});
    add({stretch.file, {next, until}, stretch.loss * (until - next) / (end - first)});
    next = until;
  }
  return !had_due && !due_.empty();
}

bool ScatterLedger::has_due() const {
  const std::lock_guard lock(mutex_);
  return !due_.empty();
}

std::optional<lfs::ScatteredStretch> ScatterLedger::take_due() {
  const std::lock_guard lock(mutex_);
  if (due_.empty()) {
    return std::nullopt;
  }
  const Region region = due_.back();
  regions_.erase(region.key);
  due_.pop_back();
  return region.seen;
}

}  // namespace tracklfs::maintenance
