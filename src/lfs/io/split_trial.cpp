#include "lfs/io/split_trial.hpp"

#include <algorithm>

namespace tracklfs::lfs {
namespace {

// The ways take turns, so that both meet the same load. A turn is longer than the queue, since a
// track that the drive takes early is charged to its neighbour.
constexpr uint64_t kTracksInATurn = 8;
// A longer transfer has waited for something else.
constexpr int64_t kMaxTrialInefficiency = 5;
// More requests cost the host time, so a tie goes to whole tracks.
constexpr double kLeastGain = 1.03;

}  // namespace

bool SplitTrial::splits_next() {
  if (chosen_ == kTracks) {
    conclude();
  } else if (chosen_ == kTracks + rest_) {
    chosen_ = 0;
    whole_ = split_ = {};
  }
  const uint64_t number = chosen_++;
  return number < kTracks ? number / kTracksInATurn % 2 == 1 : pays_;
}

void SplitTrial::record(bool split, Duration taken, Duration ideal) {
  if (chosen_ <= kTracks) {
    Tally& tally = split ? split_ : whole_;
    ++tally.tracks;
    tally.taken += std::min(taken, kMaxTrialInefficiency * ideal);
    tally.ideal += ideal;
  }
}

void SplitTrial::conclude() {
  if (std::min(whole_.tracks, split_.tracks) < kTracks / 4) {
    return;
  }
  const bool pays = split_.inefficiency() * kLeastGain < whole_.inefficiency();
  rest_ = pays == pays_ ? std::min(rest_ * 4, kLongestRest) : kShortestRest;
  pays_ = pays;
}

}  // namespace tracklfs::lfs
