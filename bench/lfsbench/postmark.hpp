// Runs the installed `postmark`, whose own clock counts only whole seconds.
#pragma once

#include <cstdint>
#include <string>

#include "base/clock.hpp"

namespace tracklfs::bench {

struct PostmarkOptions {
  uint64_t files = 10'000;
  uint64_t transactions = 20'000;
  uint64_t directories = 10;
  uint64_t smallest_bytes = 500;
  uint64_t largest_bytes = 10'000;
};

// Works in a scratch folder inside `folder`. Returns the time for all its phases.
Duration run_postmark(const std::string& folder, const PostmarkOptions& options);

}  // namespace tracklfs::bench
