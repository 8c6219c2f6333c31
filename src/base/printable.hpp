#pragma once

#include <string>
#include <string_view>

namespace tracklfs {

// Text that stays on one line and cannot drive a terminal. Control characters, those that reorder a
// line, and whatever is not UTF-8 become \xNN, byte by byte.
std::string printable(std::string_view text);

}  // namespace tracklfs
