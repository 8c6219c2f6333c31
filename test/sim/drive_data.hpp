// Measurements of real drives. They are not part of the project; see docs/disks.md.
#pragma once

#include <filesystem>
#include <string>

#include "sim/drive_model.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {

inline const std::string kDriveData = "../shared/drives";
inline const std::string kNoDriveData = "the drive measurements are not in " + kDriveData;

inline bool has_drive_data() {
  return std::filesystem::exists(kDriveData + "/cheetah15k5/tracks.csv");
}

// The built-in Cheetah with the tracks of the drive that was measured.
inline DriveModel measured_cheetah(const std::string& more_lines) {
  return parse_model("base = cheetah15k5\ntrack_table = tracks.csv\n" + more_lines,
                     kDriveData + "/cheetah15k5/measured.model");
}

}  // namespace tracklfs::test
