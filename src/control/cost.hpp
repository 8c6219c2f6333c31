// The write cost as JSON. docs/write-cost.md defines each key.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <vector>

#include "lfs/format/checkpoint.hpp"

namespace tracklfs::control {

// The factors that rest on timing are zero unless the disk rotates, and enough has been timed.
nlohmann::json cost_json(const lfs::CostTotals& totals, bool rotating);
lfs::CostTotals cost_totals(const nlohmann::json& cost);

// Names and values, for people.
std::vector<std::pair<std::string, std::string>> cost_rows(const nlohmann::json& cost);

}  // namespace tracklfs::control
