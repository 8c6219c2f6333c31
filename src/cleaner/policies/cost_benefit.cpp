// Weighs the space that cleaning frees, and how long it will stay free, against reading the
// segment and writing what is live (Rosenblum and Ousterhout). The age is the segment's, not its
// blocks': theirs would have the same cold data cleaned again and again.
#include <cmath>

#include "cleaner/lifetime_policy.hpp"

namespace tracklfs::cleaner {
namespace {

class CostBenefitPolicy final : public LifetimePolicy {
 public:
  using LifetimePolicy::LifetimePolicy;

  double merit(const Candidate& segment) const override {
    // Age at its full weight leaves hot segments lying nearly empty, and has cold ones cleaned
    // while nearly full. This is its power of 3/4, which takes less time than std::pow.
    const double stability = std::sqrt(segment.age * std::sqrt(segment.age));
    return (1 - segment.utilisation) * stability / (1 + segment.utilisation);
  }
};

}  // namespace

std::unique_ptr<Policy> make_cost_benefit_policy(unsigned heads) {
  return std::make_unique<CostBenefitPolicy>(heads);
}

}  // namespace tracklfs::cleaner
