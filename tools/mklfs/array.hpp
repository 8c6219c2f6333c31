#pragma once

#include "request.hpp"

namespace tracklfs::mklfs {

// mklfs --raid5: probes the members, joins them, and makes a volume on the array.
void format_array(Request request);

}  // namespace tracklfs::mklfs
