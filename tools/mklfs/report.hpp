#pragma once

#include "geometry.hpp"
#include "lfs/mkfs.hpp"
#include "raid/assembly.hpp"

namespace tracklfs::mklfs {

// Tells people what was made, and what it will do for them.
void print_report(const device::DeviceInfo& device, const lfs::FormatResult& result,
                  const DriveGeometry& found);
void print_report(const raid::ArrayPlan& array, const lfs::FormatResult& result,
                  const std::vector<DriveGeometry>& geometries);

}  // namespace tracklfs::mklfs
