#include "cleaner/lifetime_policy.hpp"

#include <algorithm>
#include <cmath>

namespace tracklfs::cleaner {
namespace {

constexpr double kRememberedOverwrites = 4096;
// In powers of two. Lifetimes within one population spread about this far above their mean.
constexpr double kHotSpread = 2.6;
constexpr double kSurvivorClassWidth = 2;
constexpr unsigned kYoungSurvivorHead = 2;

// One lifetime is weak evidence: a cold block is sometimes overwritten early, and a hot one late.
// So a block leans to the side that it was on. Also in powers of two.
double leaning_to_hot(std::optional<lfs::HeadId> origin) {
  if (!origin) {
    return 0;
  }
  const bool was_hot =
      *origin == lfs::data_head(0) || *origin == lfs::data_head(kYoungSurvivorHead);
  return was_hot ? 1 : -kHotSpread;
}

}  // namespace

// With all five heads: hot overwrites, other new data, then survivors from young to old.
unsigned LifetimePolicy::head_for(const lfs::Arrival& arrival) {
  const unsigned first_survivor_head = std::min(heads_ - 1, kYoungSurvivorHead);
  const double log_age = std::log2(arrival.age + 1.0);
  const double coldness = log_age - mean_log_lifetime_ - kHotSpread;
  if (arrival.cause == lfs::Arrival::Cause::kSurvivor) {
    const double age_class = std::max(std::ceil(coldness / kSurvivorClassWidth), 0.0);
    return std::min(first_survivor_head + static_cast<unsigned>(age_class), heads_ - 1);
  }
  const bool overwrite = arrival.cause == lfs::Arrival::Cause::kOverwrite;
  if (overwrite) {
    mean_log_lifetime_ += (log_age - mean_log_lifetime_) / kRememberedOverwrites;
  }
  return first_survivor_head < 2 || (overwrite && coldness <= leaning_to_hot(arrival.origin)) ? 0
                                                                                              : 1;
}

}  // namespace tracklfs::cleaner
