#pragma once

#include "geometry.hpp"
#include "lfs/mkfs.hpp"
#include "raid/assembly.hpp"

namespace lfs {

// Tells people what was made, and what it will do for them.
void print_report(const DeviceInfo& device, const FormatResult& result, const DriveGeometry& found);
void print_report(const ArrayPlan& array, const FormatResult& result,
                  const std::vector<DriveGeometry>& geometries);

}  // namespace lfs
