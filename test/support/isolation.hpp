#pragma once

#include <string>

#include "support/layers.hpp"

namespace tracklfs::test {

// Moves this process into a mount namespace of its own, once. Other programs then cannot see its
// mounts, so they can neither wake nor hold them. For REQUIRE, it says why that failed, or is
// empty.
std::string own_mount_namespace();

}  // namespace tracklfs::test
