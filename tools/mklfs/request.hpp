#pragma once

#include "common/arguments.hpp"
#include "lfs/mkfs.hpp"

namespace lfs {

// What the command line asks for.
struct Request {
  std::string device;
  bool force = false;
  bool quiet = false;
  std::optional<uint64_t> image_bytes;
  std::string geometry;  // "auto", "none", or a profile's path
  Duration probe_time{};
  FormatOptions format;
};

// Throws for whatever is wrong regardless of the device.
Request parse_request(const Arguments& arguments);

}  // namespace lfs
