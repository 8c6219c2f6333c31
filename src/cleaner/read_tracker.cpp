#include "cleaner/read_tracker.hpp"

#include <algorithm>

namespace lfs {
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

bool ReadTracker::deserves_promotion(const Entry& entry) const {
  return entry.reads >=
         (hot_.size() < places_ ? kReadsToTurnHot : kLeadToDisplace + 2 * reads_of(hot_.back()));
}

void ReadTracker::trim(Queue& queue) {
  if (queue.size() > places_) {
    entries_.erase(queue.back().object);
    queue.pop_back();
  }
}

bool ReadTracker::note_read(const ReadObject& object) {
  const std::lock_guard lock(mutex_);
  ++reads_;
  const auto [place, is_new] = entries_.try_emplace(object);
  if (is_new) {
    place->second = recent_.insert(recent_.begin(), {object});
  }
  Entry& entry = *place->second;
  entry.reads = reads_of(entry) + 1;
  entry.epoch = epoch();

  Queue& from = entry.hot ? hot_ : recent_;
  const bool promoted = !entry.hot && deserves_promotion(entry);
  entry.hot |= promoted;
  Queue& to = entry.hot ? hot_ : recent_;
  to.splice(to.begin(), from, place->second);
  trim(to);
  if (promoted) {
    promotions_.push_back(object);
  }
  if (promotions_.size() > places_) {
    promotions_.pop_front();
  }
  return promoted;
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
  const auto end = promotions_.begin() + static_cast<ptrdiff_t>(std::min(most, promotions_.size()));
  std::vector<ReadObject> taken(promotions_.begin(), end);
  promotions_.erase(promotions_.begin(), end);
  return taken;
}

}  // namespace lfs
