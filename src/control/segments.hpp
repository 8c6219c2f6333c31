// Segments as they travel: one flat list of numbers, because there may be ten million.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string_view>
#include <vector>

#include "lfs/format/usage.hpp"

namespace tracklfs::control {

std::vector<lfs::SegmentEntry> unpack_segments(const nlohmann::json& numbers);

// What the log head that wrote the segment is for, or "empty".
std::string_view temperature_name(const lfs::SegmentEntry& segment);

}  // namespace tracklfs::control
