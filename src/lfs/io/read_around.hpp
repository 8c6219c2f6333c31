#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "base/units.hpp"

namespace tracklfs::lfs {

// Decides when a small read takes the sectors around it along: at the second miss in one place,
// which suggests that more will follow.
//
// With little memory those sectors are gone before they are used, and would be read over and over.
// So only the first reading of a place is free. Another is paid for from what earlier ones saved.
class ReadAround {
 public:
  // The `reach` sectors to read for a miss at `sector`, if any.
  std::optional<Extent> plan(Sector sector, uint64_t reach) {
    const bool near = std::ranges::any_of(recent_misses_, [&](std::optional<Sector> earlier) {
      return earlier && std::max(*earlier, sector) - std::min(*earlier, sector) < reach;
    });
    recent_misses_[++misses_ % recent_misses_.size()] = sector;
    credit_sectors_ = std::min(credit_sectors_ + kSectorsEarnedByMiss, kMaxSavedReads * reach);
    if (!near) {
      return std::nullopt;
    }
    const uint64_t place = sector.value / reach;
    if (std::exchange(places_read_[place % places_read_.size()], place + 1) == place + 1) {
      if (credit_sectors_ < reach) {
        return std::nullopt;
      }
      credit_sectors_ -= reach;
    }
    return Extent{Sector{place * reach}, reach};
  }

  // That many blocks needed no request of their own.
  void note_hits(uint64_t blocks) { credit_sectors_ += blocks * kSectorsEarnedByHit; }

 private:
  static constexpr uint64_t kSectorsEarnedByHit = 4 * kSectorsPerBlock;
  static constexpr uint64_t kSectorsEarnedByMiss = kSectorsPerBlock / 4;
  static constexpr uint64_t kMaxSavedReads = 16;

  std::array<std::optional<Sector>, 4> recent_misses_{};
  uint64_t misses_ = 0;
  std::array<uint64_t, 4096> places_read_{};  // each plus one
  uint64_t credit_sectors_ = UINT32_MAX;
};

}  // namespace tracklfs::lfs
