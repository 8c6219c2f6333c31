// Numbers that must not be mixed up. Plain integers are byte counts unless their name says more.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>

namespace tracklfs {

inline constexpr uint64_t kKiB = 1024;
inline constexpr uint64_t kMiB = 1024 * kKiB;
inline constexpr uint64_t kGiB = 1024 * kMiB;
inline constexpr uint64_t kTiB = 1024 * kGiB;

// Addresses count 512 bytes, whatever the device's own sector size.
inline constexpr uint64_t kSectorBytes = 512;
inline constexpr uint64_t kBlockBytes = 4096;
inline constexpr uint64_t kSectorsPerBlock = kBlockBytes / kSectorBytes;

constexpr uint64_t divide_up(uint64_t value, uint64_t unit) {
  return value / unit + (value % unit == 0 ? 0 : 1);
}
constexpr uint64_t round_up(uint64_t value, uint64_t unit) {
  return divide_up(value, unit) * unit;
}
constexpr uint64_t round_down(uint64_t value, uint64_t unit) {
  return value - value % unit;
}

// numerator / denominator, or zero when there is nothing to divide by.
template <typename A, typename B>
constexpr double ratio(A numerator, B denominator) {
  return denominator == 0 ? 0.0 : static_cast<double>(numerator) / static_cast<double>(denominator);
}

// A position of one kind. Distances between positions are plain integers.
template <typename Tag>
struct Position {
  uint64_t value = 0;

  constexpr auto operator<=>(const Position&) const = default;
  constexpr Position operator+(uint64_t distance) const { return {value + distance}; }
  constexpr Position operator-(uint64_t distance) const { return {value - distance}; }
  constexpr uint64_t operator-(Position other) const { return value - other.value; }
  constexpr Position& operator+=(uint64_t distance) { return *this = *this + distance; }
  constexpr Position& operator++() { return *this += 1; }
};

using Sector = Position<struct SectorTag>;            // on a device
using BlockIndex = Position<struct BlockIndexTag>;    // in a file
using InodeNumber = Position<struct InodeNumberTag>;  // in the inode table

constexpr Sector sector_at(uint64_t byte_offset) {
  return {byte_offset / kSectorBytes};
}
constexpr uint64_t byte_offset(Sector sector) {
  return sector.value * kSectorBytes;
}
constexpr BlockIndex block_at(uint64_t byte_offset) {
  return {byte_offset / kBlockBytes};
}
constexpr uint64_t byte_offset(BlockIndex block) {
  return block.value * kBlockBytes;
}

// A run of sectors.
struct Extent {
  Sector start;
  uint64_t sectors = 0;

  constexpr Sector end() const { return start + sectors; }
  constexpr uint64_t bytes() const { return sectors * kSectorBytes; }
  constexpr bool contains(Sector sector) const { return start <= sector && sector < end(); }
  constexpr bool contains(Extent other) const {
    // Written so that it holds for any numbers, as a disk may give them.
    return start <= other.start && other.sectors <= sectors &&
           other.start - start <= sectors - other.sectors;
  }
  constexpr bool overlaps(Extent other) const { return start < other.end() && other.start < end(); }
  // The whole units of `unit_bytes` that it touches.
  constexpr Extent widened_to(uint64_t unit_bytes) const {
    const uint64_t unit = unit_bytes / kSectorBytes;
    const Sector first{round_down(start.value, unit)};
    return {first, round_up(end() - first, unit)};
  }
  constexpr auto operator<=>(const Extent&) const = default;
};

}  // namespace tracklfs
