#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace tracklfs {

// A number from the kernel's entropy.
uint64_t entropy();

// A seeded generator (SplitMix64). Unlike the standard distributions, it gives the same numbers
// with every compiler, so a seed replays anywhere.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next();
  uint64_t below(uint64_t bound) { return next() % bound; }
  uint64_t between(uint64_t low, uint64_t high) { return low + below(high - low + 1); }
  double fraction() { return static_cast<double>(next() >> 11) * 0x1p-53; }  // in [0, 1)
  bool chance(double probability) { return fraction() < probability; }
  void fill(std::span<std::byte> bytes);

 private:
  uint64_t state_;
};

}  // namespace tracklfs
