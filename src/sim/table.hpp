// Tables of numbers in CSV, as programs and spreadsheets save them.
#pragma once

#include <functional>

#include "base/settings.hpp"

namespace tracklfs::sim {

using TableRow = std::vector<Setting>;

// Gives `take` each row's cells in the wanted columns, which the first line names in any order.
// Commas, semicolons or tabs separate the cells. `origin` is for errors.
void parse_table(std::string_view text, std::string_view origin,
                 const std::vector<std::string>& columns,
                 const std::function<void(const TableRow&)>& take);

}  // namespace tracklfs::sim
