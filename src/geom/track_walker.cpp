#include "geom/track_walker.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"

namespace tracklfs::geom {
namespace {

constexpr uint64_t kMaxUnconfirmedTracks = 8;

}  // namespace

void TrackWalker::walk(Extent extent, const Pacer& pacer, TrackMap& tracks) {
  if (extent.start != position_) {
    position_ = {round_up(extent.start.value, unit_)};
    at_boundary_ = false;
  }
  failures_in_a_row_ = is_lost() ? 0 : failures_in_a_row_;
  const Sector limit = std::min(extent.end(), device_end_);
  try {
    bool wanted = true;
    while (wanted && position_ < limit && !is_lost()) {
      at_boundary_ ? take_run(limit, pacer, tracks) : find_footing();
      wanted = pacer(position_);
      if (!wanted || position_ >= limit || unconfirmed_tracks() >= kMaxUnconfirmedTracks) {
        confirm(tracks);
      }
    }
  } catch (const Error&) {
    drop_unconfirmed();
    throw;
  }
}

uint64_t TrackWalker::unconfirmed_tracks() const {
  uint64_t count = 0;
  for (const TrackRun& run : unconfirmed_) {
    count += run.tracks;
  }
  return count;
}

void TrackWalker::drop_unconfirmed() {
  if (!unconfirmed_.empty()) {
    position_ = unconfirmed_.front().start;
    unconfirmed_.clear();
  }
}

// The more tracks rest on it, the more often it asks. On a no, they are to be walked again.
bool TrackWalker::confirm(TrackMap& tracks) {
  if (unconfirmed_.empty()) {
    return true;
  }
  // A sliver of a track is too short to measure angles in, so the one before lends its end.
  const uint64_t typical = oracle_.typical_track_sectors();
  const uint64_t last = unconfirmed_.back().track_sectors;
  const uint64_t size = last < typical / 4 ? round_down(typical, unit_) : last;
  const int rounds = unconfirmed_tracks() > 2 * kMaxUnconfirmedTracks ? 2 : 1;
  const Extent track{position_ - std::min(size, position_.value), std::min(size, position_.value)};
  if (position_ < device_end_ && !oracle_.confirms(track, rounds)) {
    drop_unconfirmed();
    // The place that it started from may be the wrong one.
    if (++failures_in_a_row_ % 3 == 0) {
      give_up_on_track();
    }
    return false;
  }
  for (const TrackRun& run : std::exchange(unconfirmed_, {})) {
    tracks.append(run);
  }
  failures_in_a_row_ = 0;
  return true;
}

bool TrackWalker::is_lost() const {
  static constexpr int kMaxFailuresInARow = 8;
  return failures_in_a_row_ >= kMaxFailuresInARow;
}

void TrackWalker::find_footing() {
  const Sector before = position_ - std::min(position_.value, unit_);
  if (const std::optional<Sector> boundary = oracle_.next_boundary(before)) {
    position_ = *boundary;
    at_boundary_ = true;
  } else {
    give_up_on_track();
  }
}

void TrackWalker::give_up_on_track() {
  const uint64_t skipped = round_up(oracle_.typical_track_sectors() / 2 + 1, unit_);
  position_ = std::min(device_end_, position_ + skipped);
  at_boundary_ = false;
  ++failures_in_a_row_;
}

void TrackWalker::take_run(Sector limit, const Pacer& pacer, TrackMap& tracks) {
  const std::vector<uint64_t> guesses = likely_sizes();
  std::optional<uint64_t> size;
  if (!guesses.empty() && is_size(guesses.front())) {
    size = guesses.front();
  } else if (confirm(tracks)) {  // or a second wrong size could make up for a first, unseen
    size = find_size(std::span(guesses).subspan(guesses.empty() ? 0 : 1));
  } else {
    return;
  }
  if (!size) {
    give_up_on_track();
    return;
  }
  // Where this size came alone last time, as on a drive whose surfaces differ, do not ask for more.
  const auto earlier = run_length_.find({history_.second, *size});
  const bool comes_alone =
      *size != history_.second && earlier != run_length_.end() && earlier->second == 1;
  const uint64_t most =
      std::min(divide_up(limit - position_, *size), (device_end_ - position_ - 1) / *size);
  const uint64_t count = comes_alone ? 1 : count_tracks(*size, most, pacer);
  unconfirmed_.push_back({position_, *size, count});
  position_ += count * *size;
  remember(*size, count);
}

std::vector<uint64_t> TrackWalker::likely_sizes() const {
  std::vector<uint64_t> sizes;
  const auto add = [&](uint64_t size) {
    if (size > 0 && std::ranges::find(sizes, size) == sizes.end()) {
      sizes.push_back(size);
    }
  };
  if (const auto next = next_size_.find(history_); next != next_size_.end()) {
    add(next->second);
  }
  std::ranges::for_each(recent_sizes_, add);
  // A slipped defect takes one sector from a track.
  add(history_.second - std::min(history_.second, unit_));
  return sizes;
}

bool TrackWalker::is_size(uint64_t guess) {
  // A guess of twice the true size would pass too.
  return guess < oracle_.typical_track_sectors() * 3 / 2 && position_ + guess < device_end_ &&
         oracle_.is_boundary(position_ + guess);
}

std::optional<uint64_t> TrackWalker::find_size(std::span<const uint64_t> guesses) {
  for (const uint64_t guess : guesses) {
    if (is_size(guess)) {
      return guess;
    }
  }
  if (const std::optional<Sector> boundary = oracle_.next_boundary(position_)) {
    return *boundary - position_;
  }
  const uint64_t rest = device_end_ - position_;
  return rest <= oracle_.typical_track_sectors() * 9 / 8 ? std::optional(rest) : std::nullopt;
}

// How many tracks of `size` follow one another from here. The first is known to be one.
uint64_t TrackWalker::count_tracks(uint64_t size, uint64_t most, const Pacer& pacer) {
  static constexpr uint64_t kMaxStride = 1024;
  const auto ends_track = [&](uint64_t count) {
    return oracle_.is_boundary(position_ + count * size);
  };
  uint64_t known = 1;
  uint64_t too_many = most + 1;
  bool overshot = false;
  while (known + 1 < too_many && pacer(position_ + known * size)) {
    const uint64_t stride = overshot ? (too_many - known) / 2 : std::min(known, kMaxStride);
    const uint64_t guess = std::min(known + stride, too_many - 1);
    // Tracks of other sizes can add up to the same place, but hardly to two places running.
    if (ends_track(guess) && (guess == known + 1 || ends_track(guess - 1))) {
      known = guess;
    } else {
      too_many = guess;
      overshot = true;
    }
  }
  // Check a sample of what was strode over. If it fails, keep only what lies well before it.
  while (known > 4) {
    const uint64_t sample = random_.between(known / 2, known - 2);
    if (ends_track(sample) || ends_track(sample - 1)) {
      break;
    }
    known = sample / 2;
  }
  return known;
}

void TrackWalker::remember(uint64_t size, uint64_t count) {
  static constexpr size_t kMaxRecentSizes = 16;
  static constexpr size_t kMaxHistories = 4096;
  if (next_size_.size() > kMaxHistories) {
    next_size_.clear();
    run_length_.clear();
  }
  if (size != history_.second) {
    next_size_[history_] = size;
    history_ = {history_.second, size};
    run_length_[history_] = 0;
  }
  run_length_[history_] += count;
  std::erase(recent_sizes_, size);
  recent_sizes_.insert(recent_sizes_.begin(), size);
  recent_sizes_.resize(std::min(recent_sizes_.size(), kMaxRecentSizes));
}

}  // namespace tracklfs::geom
