#pragma once

#include <cstdint>

#include "support/layers.hpp"

namespace tracklfs::test {

// How many seeded trials a test makes: all of them in a thorough build, and otherwise an eighth.
constexpr uint64_t trials(uint64_t all) {
#ifdef TRACKLFS_THOROUGH
  return all;
#else
  return (all + 7) / 8;
#endif
}

}  // namespace tracklfs::test
