#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "base/bytes.hpp"

namespace tracklfs::geom {

// A drive that takes SCSI commands. Each method is false unless the status was GOOD.
class ScsiTarget {
 public:
  virtual ~ScsiTarget() = default;

  virtual bool send(Bytes command, Bytes data) = 0;
  virtual bool receive(Bytes command, MutableBytes data) = 0;
};

// Whether the drive with this folder in sysfs is a SCSI disk that can safely be asked to translate.
bool takes_diagnostics(const std::filesystem::path& drive_folder);

// Null unless `path` is such a drive, or a partition of one, that this process may open.
std::unique_ptr<ScsiTarget> open_scsi_target(const std::string& path);

}  // namespace tracklfs::geom
