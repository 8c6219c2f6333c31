// Members of an array whose labels are left only at their ends.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"

namespace tracklfs::open {

// Such members among those of `spec`. A drive that is known to hold something else is none. One
// whose start holds what is not known counts only if `spec` names it.
std::vector<std::string> members_with_lost_labels(std::string_view spec);

// Writes the labels at its start anew.
void restore_lost_labels(const std::string& drive, Clock& clock);

}  // namespace tracklfs::open
