// Cost and benefit with age at its full weight, as Rosenblum and Ousterhout give it for Sprite LFS.
#include "cleaner/lifetime_policy.hpp"

namespace tracklfs::cleaner {
namespace {

class SpritePolicy final : public LifetimePolicy {
 public:
  using LifetimePolicy::LifetimePolicy;

  double merit(const Candidate& segment) const override {
    return (1 - segment.utilisation) * segment.age / (1 + segment.utilisation);
  }
};

}  // namespace

std::unique_ptr<Policy> make_sprite_policy(unsigned heads) {
  return std::make_unique<SpritePolicy>(heads);
}

}  // namespace tracklfs::cleaner
