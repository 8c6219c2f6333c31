// Each target puts its input in the place of one structure, makes the checksums right, and uses the
// result. Refusing it is fine. A crash, a hang, or an exception from run() is a bug.
#pragma once

#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {

struct FuzzTarget {
  std::string_view name;
  std::vector<std::string> (*seeds)();  // valid inputs
  void (*run)(Bytes input);
};

// Throws if there is none of that name.
const FuzzTarget& fuzz_target(std::string_view name);

}  // namespace tracklfs::test
