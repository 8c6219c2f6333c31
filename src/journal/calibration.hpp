// Builds and checks a skip model by timing writes. Both overwrite the commit area.
#pragma once

#include "journal/write_timer.hpp"

namespace tracklfs::journal {

enum class InNoise { kPersist, kGiveUp };

// The model says whether it rests on noisy timings.
SkipModel calibrate(WriteTimer& timer, InNoise in_noise = InNoise::kPersist);

struct Review {
  SkipModel model;      // to commit by; noisy unless the timings bear it out
  SkipModel measured;   // what they showed
  bool is_new = false;  // so it is to be stored
};

// Holds the stored model against the drive. Noisy timings replace only a model that has nothing to
// lose: a missing one, one for smaller sectors, or one without skipping where they show a gain.
Review review_model(WriteTimer& timer, const std::optional<SkipModel>& stored, Scrutiny scrutiny);

}  // namespace tracklfs::journal
