// What lfsdisk qualify finds. None of it tells one drive of a model from another.
#pragma once

#include <nlohmann/json.hpp>

#include <string>

namespace tracklfs::lfsdisk {

// As the JSON file has them; lfsdisk(8) lists the keys.
using Findings = nlohmann::ordered_json;

// The same, for people.
std::string findings_page(const Findings& findings);

}  // namespace tracklfs::lfsdisk
