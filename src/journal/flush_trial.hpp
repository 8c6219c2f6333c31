// Whether a drive's flushes wait for its platters. A block that has just been written comes round
// again only after a revolution, so a drive that rewrites it sooner has kept it somewhere else.
#pragma once

#include <string_view>

#include "base/clock.hpp"
#include "device/block_device.hpp"

namespace tracklfs::journal {

enum class FlushHonesty {
  kWaitsForPlatter,
  kAnsweredByCache,  // which only a power cut can show to be safe
  kCannotJudge,
};

struct FlushTrial {
  Duration write_and_flush{};  // medians
  Duration durable_write{};
  FlushHonesty honesty = FlushHonesty::kCannotJudge;
};

// Overwrites the block at `place`, for about a second. `revolution` is zero if unknown.
FlushTrial try_flushes(device::BlockDevice& drive, Clock& clock, Sector place, Duration revolution);

// For programs, and for people.
std::string_view honesty_key(FlushHonesty honesty);
std::string_view honesty_text(FlushHonesty honesty);

}  // namespace tracklfs::journal
