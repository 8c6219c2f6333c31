#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "base/clock.hpp"
#include "base/units.hpp"

namespace tracklfs::bench {

// What the user chose for a comparison.
struct CompareSettings {
  std::string model;   // of the served drive; empty for a plain device
  std::string device;  // a real device to erase; empty for a scratch image
  std::string scratch;
  uint64_t size_bytes = 2 * kGiB;
  uint64_t ext4_bytes = UINT64_MAX;  // at most
  uint64_t rounds = 3;
  Duration time = std::chrono::seconds(5);  // of the workloads that run for a time
  double scale = 1;                         // of those that do a fixed amount
  std::string tree = "/usr/include";
  std::string programs = "/usr/sbin";
  std::string geometry;  // for mklfs; empty to probe once
  std::string mount_options;

  uint64_t scaled(uint64_t amount) const {
    return std::max<uint64_t>(1, static_cast<uint64_t>(static_cast<double>(amount) * scale));
  }
};

}  // namespace tracklfs::bench
