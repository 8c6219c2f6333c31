#include "cleaner/policy.hpp"

#include <fmt/ranges.h>

#include "base/error.hpp"

namespace tracklfs::cleaner {
namespace {

struct NamedPolicy {
  std::string_view name;
  std::unique_ptr<Policy> (*make)(unsigned heads);
};

constexpr std::array kPolicies{
    NamedPolicy{"cost-benefit", make_cost_benefit_policy},
    NamedPolicy{"greedy", make_greedy_policy},
    NamedPolicy{"sprite", make_sprite_policy},
};

}  // namespace

std::vector<std::string> policy_names() {
  std::vector<std::string> names;
  names.reserve(kPolicies.size());
  for (const NamedPolicy& policy : kPolicies) {
    names.emplace_back(policy.name);
  }
  return names;
}

std::unique_ptr<Policy> make_policy(std::string_view name, unsigned heads) {
  if (heads < 1 || heads > lfs::kMaxDataHeads) {
    fail(EINVAL, "the number of log heads must be from 1 to {}", lfs::kMaxDataHeads);
  }
  for (const NamedPolicy& policy : kPolicies) {
    if (policy.name == name) {
      return policy.make(heads);
    }
  }
  fail(EINVAL, "there is no cleaning policy '{}'; choose one of {}", name,
       fmt::join(policy_names(), ", "));
}

}  // namespace tracklfs::cleaner
