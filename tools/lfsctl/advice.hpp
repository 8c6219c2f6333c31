// What the figures mean: rows named "Good", "Note" or "Advice", of which only the last ask for
// anything to be done.
#pragma once

#include "lfsctl/output.hpp"

namespace tracklfs::lfsctl {

Rows stat_advice(const Json& stat);
Rows cost_advice(const Json& cost);

}  // namespace tracklfs::lfsctl
