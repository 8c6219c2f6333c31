// The incompatible features that an open volume gains at their first use.
#pragma once

#include "lfs/parts.hpp"

namespace tracklfs::lfs {

// The transaction stands for the lock.
inline bool has_feature(const Transaction& /*tx*/, const Parts& parts, uint64_t feature) {
  return (parts.shape.incompatible_features & feature) == feature;
}

// Returns once the superblocks have it. An error stops the volume. Safe from any thread.
void enable_feature(Parts& parts, uint64_t feature);

}  // namespace tracklfs::lfs
