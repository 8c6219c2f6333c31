// A cleaning policy chooses victims and places data. Each is one file in policies/.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "lfs/log/placement_policy.hpp"

namespace tracklfs::cleaner {

struct Candidate {
  double utilisation = 0;  // against the segment's own length
  double age = 0;          // checkpoints since it was written; at least 1
};

// Called with the volume's lock held.
class Policy : public lfs::PlacementPolicy {
 public:
  // The best victim has the most merit. Merit may not rise with utilisation, nor fall with age.
  virtual double merit(const Candidate& candidate) const = 0;
};

std::vector<std::string> policy_names();

// Throws EINVAL for an unknown name, or unless `heads` is from 1 to kMaxDataHeads.
std::unique_ptr<Policy> make_policy(std::string_view name, unsigned heads);

std::unique_ptr<Policy> make_cost_benefit_policy(unsigned heads);
std::unique_ptr<Policy> make_greedy_policy(unsigned heads);
std::unique_ptr<Policy> make_sprite_policy(unsigned heads);

}  // namespace tracklfs::cleaner
