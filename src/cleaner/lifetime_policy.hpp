#pragma once

#include "cleaner/policy.hpp"

namespace tracklfs::cleaner {

// Places blocks by how long they are expected to live, and leaves the choice of victims open.
class LifetimePolicy : public Policy {
 public:
  explicit LifetimePolicy(unsigned heads) : heads_(heads) {}

  unsigned head_for(const lfs::Arrival& arrival) override;
  bool separates_streams() const override { return heads_ > 1; }

 private:
  const unsigned heads_;
  double mean_log_lifetime_ = 0;  // of recently overwritten blocks
};

}  // namespace tracklfs::cleaner
