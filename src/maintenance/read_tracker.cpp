#include "maintenance/read_tracker.hpp"

#include <algorithm>
#include <utility>

namespace tracklfs::maintenance {
namespace {

constexpr uint32_t kReadsToTurnHot = 3;
// To displace a hot object, another needs a lead that chance does not give. So under a steady
// workload the hot list stops changing.
constexpr uint32_t kLeadToDisplace = 6;
constexpr uint64_t kReadsPerPlaceInEpoch = 16;
// In what the band saves one read: a part of a seek. A scan pays whole seeks. After a write the
// object must be moved again, and its old place cleaned.
constexpr int64_t kCostOfScan = 4;
constexpr int64_t kCostOfWrite = 16;
// Bounds the gain either way, so that it follows a change of workload.
constexpr int64_t kMaxGainPerEntry = 2;

}  // namespace

uint32_t ReadTracker::epoch() const {
  return static_cast<uint32_t>(reads_ / (kReadsPerPlaceInEpoch * places_));
}

uint32_t ReadTracker::reads_of(const Entry& entry) const {
  return entry.reads >> std::min(epoch() - entry.epoch, 31U);
}

bool ReadTracker::deserves_hot_list(const Entry& entry) const {
  return entry.reads >=
         (hot_.size() < places_ ? kReadsToTurnHot : kLeadToDisplace + 2 * reads_of(hot_.back()));
}

void ReadTracker::cool(Queue::iterator entry) {
  entry->hot = false;
  promotions_.erase(entry->object);
  recent_.splice(recent_.begin(), hot_, entry);
  ++cooled_;
}

void ReadTracker::trim_lists() {
  if (hot_.size() > places_) {
    cool(std::prev(hot_.end()));
  }
  while (recent_.size() > places_) {
    entries_.erase(recent_.back().object);
    recent_.pop_back();
  }
}

std::vector<ReadTracker::Queue::iterator> ReadTracker::entries_from(const ReadObject& first,
                                                                    BlockIndex end) const {
  const ReadObject limit{first.inode, first.incarnation, end};
  std::vector<Queue::iterator> found;
  for (auto each = entries_.lower_bound(first); each != entries_.end() && each->first < limit;
       ++each) {
    found.push_back(each->second);
  }
  return found;
}

void ReadTracker::add_gain(int64_t reads) {
  const int64_t bound = kMaxGainPerEntry * std::ssize(entries_);
  gain_ = std::clamp(gain_ + reads, -bound, bound);
}

bool ReadTracker::note_read(const ReadObject& object, bool in_band) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(last_, object) == object) {
    return false;
  }
  const bool offered = offers_promotions();
  ++reads_;
  const auto [place, is_new] = entries_.try_emplace(object);
  if (is_new) {
    place->second = recent_.insert(recent_.begin(), {object});
  }
  Entry& entry = *place->second;
  entry.reads = reads_of(entry) + 1;
  entry.epoch = epoch();

  Queue& from = entry.hot ? hot_ : recent_;
  if (entry.hot) {
    add_gain(1);
  } else if (deserves_hot_list(entry)) {
    entry.hot = true;
    entry.reads_until_promotion = 1;
  }
  Queue& to = entry.hot ? hot_ : recent_;
  to.splice(to.begin(), from, place->second);
  trim_lists();

  // An object that found no room earns its move anew.
  if (entry.hot && !in_band && --entry.reads_until_promotion == 0) {
    entry.reads_until_promotion = kReadsToTurnHot;
    promotions_.insert(object);
  }
  return !offered && offers_promotions();
}

void ReadTracker::note_scan(const ReadObject& first, BlockIndex end) {
  const std::lock_guard lock(mutex_);
  add_gain(-kCostOfScan * std::ranges::count_if(entries_from(first, end), &Entry::hot));
}

void ReadTracker::note_write(const ReadObject& first, BlockIndex end) {
  const std::lock_guard lock(mutex_);
  for (const Queue::iterator entry : entries_from(first, end)) {
    entry->reads = 0;
    if (entry->hot) {
      add_gain(-kCostOfWrite);
      cool(entry);
    }
  }
  trim_lists();
}

uint64_t ReadTracker::cooled() const {
  const std::lock_guard lock(mutex_);
  return cooled_;
}

bool ReadTracker::is_hot(const ReadObject& object) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(object);
  return gain_ >= 0 && found != entries_.end() && found->second->hot;
}

bool ReadTracker::has_promotions() const {
  const std::lock_guard lock(mutex_);
  return offers_promotions();
}

std::vector<ReadObject> ReadTracker::take_promotions(size_t most) {
  const std::lock_guard lock(mutex_);
  const auto end =
      std::next(promotions_.begin(), static_cast<ptrdiff_t>(std::min(most, promotions_.size())));
  std::vector<ReadObject> taken(promotions_.begin(), end);
  promotions_.erase(promotions_.begin(), end);
  return taken;
}

}  // namespace tracklfs::maintenance
