#pragma once

#include "cli/arguments.hpp"
#include "lfs/mkfs.hpp"
#include "raid/stripe_map.hpp"

namespace tracklfs::mklfs {

// What the command line asks for.
struct Request {
  std::vector<std::string> drives;  // one, or an array's members
  std::optional<std::string> journal_device;
  raid::Level level = raid::Level::kRaid5;  // of an array
  bool force = false;
  bool quiet = false;
  std::optional<uint64_t> image_bytes;
  std::vector<std::string> geometries;  // for each drive: "auto", "none", or a profile's path
  Duration probe_time{};
  lfs::FormatOptions format;

  bool is_array() const { return drives.size() > 1; }
};

// Throws for whatever is wrong regardless of the device.
Request parse_request(const cli::Arguments& arguments);

}  // namespace tracklfs::mklfs
