#include "cleaner/lifetime_policy.hpp"

#include <algorithm>
#include <cmath>

namespace tracklfs::cleaner {
namespace {

constexpr double kRememberedOverwrites = 4096;
// In powers of two. Lifetimes within one population spread about this far above their mean.
constexpr double kHotSpread = 2.6;
constexpr double kSurvivorClassWidth = 2;

}  // namespace

// With all five heads: hot overwrites, other new data, then survivors from young to old.
unsigned LifetimePolicy::head_for(const lfs::Arrival& arrival) {
  const unsigned first_survivor_head = std::min(heads_ - 1, 2U);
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
  return first_survivor_head < 2 || (overwrite && coldness <= 0) ? 0 : 1;
}

}  // namespace tracklfs::cleaner
