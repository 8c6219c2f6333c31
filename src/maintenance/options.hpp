#pragma once

#include <string>

namespace tracklfs::maintenance {

struct CleanerOptions {
  std::string policy = "cost-benefit";
  unsigned heads = 5;  // for data; metadata always has its own
  bool fast_band = false;
  bool auto_defragment = true;
};

// Throws EINVAL, and says what may be chosen.
void validate(const CleanerOptions& options);

}  // namespace tracklfs::maintenance
