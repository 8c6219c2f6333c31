// Sizes and durations as people type and read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/clock.hpp"

namespace tracklfs {

// "4096", "4g", "4GiB", "4 GB", "1.5T": always powers of 1024.
uint64_t parse_size(std::string_view text);

// "500ms", "20s", "5m", "2h". A bare number is seconds.
Duration parse_duration(std::string_view text);

std::string format_size(uint64_t bytes);
std::string format_duration(Duration duration);

}  // namespace tracklfs
