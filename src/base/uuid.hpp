// UUIDs. Only uuid.cpp includes Boost.UUID, which is slow to compile.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace tracklfs {

using Uuid = std::array<uint8_t, 16>;

// A version 4 UUID. It calls `draw` once for each byte, so a seed replays anywhere.
Uuid random_uuid(const std::function<uint64_t()>& draw);

// Takes either case, with or without the hyphens and braces.
std::optional<Uuid> parse_uuid(std::string_view text);

// Such as 6f1c0b1e-52d4-4a57-9d0e-3b8a1c7e9f20.
std::string format_uuid(const Uuid& uuid);

}  // namespace tracklfs
