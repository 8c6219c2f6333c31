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

void ReadTracker::trim_lists() {
  if (hot_.size() > places_) {
    hot_.back().hot = false;
    promotions_.erase(hot_.back().object);
    recent_.splice(recent_.begin(), hot_, std::prev(hot_.end()));
    ++cooled_;
  }
  if (recent_.size() > places_) {
    entries_.erase(recent_.back().object);
    recent_.pop_back();
  }
}

bool ReadTracker::note_read(const ReadObject& object, bool in_band) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(last_, object) == object) {
    return false;
  }
  ++reads_;
  const auto [place, is_new] = entries_.try_emplace(object);
  if (is_new) {
    place->second = recent_.insert(recent_.begin(), {object});
  }
  Entry& entry = *place->second;
  entry.reads = reads_of(entry) + 1;
  entry.epoch = epoch();

  Queue& from = entry.hot ? hot_ : recent_;
  if (!entry.hot && deserves_hot_list(entry)) {
    entry.hot = true;
    entry.reads_until_promotion = 1;
  }
  Queue& to = entry.hot ? hot_ : recent_;
  to.splice(to.begin(), from, place->second);
  trim_lists();

  // An object that has been overwritten, or that found no room, earns its move anew.
  if (!entry.hot || in_band || --entry.reads_until_promotion > 0) {
    return false;
  }
  entry.reads_until_promotion = kReadsToTurnHot;
  return promotions_.insert(object).second;
}

uint64_t ReadTracker::cooled() const {
  const std::lock_guard lock(mutex_);
  return cooled_;
}

bool ReadTracker::is_hot(const ReadObject& object) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(object);
  return found != entries_.end() && found->second->hot;
}

bool ReadTracker::has_promotions() const {
  const std::lock_guard lock(mutex_);
  return !promotions_.empty();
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
