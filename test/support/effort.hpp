#pragma once

#include <cstdint>

#include "support/layers.hpp"

namespace tracklfs::test {

// How many seeded trials a test makes. Instrumented code is several times slower, and gets fewer.
constexpr uint64_t trials(uint64_t usual) {
#ifdef TRACKLFS_SANITIZED
  return (usual + 7) / 8;
#else
  return usual;
#endif
}

}  // namespace tracklfs::test
