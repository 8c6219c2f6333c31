// A drive that lfsctl opens, with the files of its model if it is emulated, for the daemon to use.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "control/socket/open_files.hpp"
#include "raid/member_batch.hpp"

namespace tracklfs::control {

// The caller's side. Throws if it may not write the drive.
OpenFiles open_files_of_drive(const std::string& spec);

// The command's side. It opens nothing but what is attached to its arguments.
class LentDrive {
 public:
  LentDrive(std::string spec, const nlohmann::json& arguments);

  const std::string& name() const { return spec_; }
  // Leads to the drive's data for as long as the command runs.
  const std::string& path() const { return path_; }
  // As open_member() does.
  raid::Drive open() const;

 private:
  std::string spec_;
  const nlohmann::json& arguments_;
  std::string path_;
};

}  // namespace tracklfs::control
