// Cleans the emptiest segment.
#include "cleaner/lifetime_policy.hpp"

namespace tracklfs::cleaner {
namespace {

class GreedyPolicy final : public LifetimePolicy {
 public:
  using LifetimePolicy::LifetimePolicy;

  double merit(const Candidate& segment) const override { return 1 - segment.utilisation; }
};

}  // namespace

std::unique_ptr<Policy> make_greedy_policy(unsigned heads) {
  return std::make_unique<GreedyPolicy>(heads);
}

}  // namespace tracklfs::cleaner
