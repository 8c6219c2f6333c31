#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tracklfs::open {

// Splits paths or drives that are joined by commas. A comma belongs to a path if it is written \,
// or lies in the name of a file or folder that exists. Unless the whole list names a file, what
// comes before such a comma must not be one itself.
std::vector<std::string> split_paths(std::string_view list);

}  // namespace tracklfs::open
