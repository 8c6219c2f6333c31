#pragma once

#include <cstdint>
#include <functional>

namespace tracklfs {

// Long work calls this often, and stops cleanly when it returns false. It may be empty.
using Progress = std::function<bool(uint64_t done, uint64_t total)>;

inline bool carry_on(const Progress& progress, uint64_t done, uint64_t total) {
  return !progress || progress(done, total);
}

}  // namespace tracklfs
