#include "control/lent_drive.hpp"

#include "base/error.hpp"
#include "open/open_drive.hpp"
#include "sim/sim_device.hpp"

namespace tracklfs::control {

OpenFiles open_files_of_drive(const std::string& spec) {
  const open::DriveSpec parts = open::parse_drive_spec(spec);
  OpenFiles files;
  device::open_file_device(parts.path, {.lock = false});  // explains what is no drive
  files[parts.path] = FileDescriptor::open(parts.path, O_RDWR);
  if (!parts.model.empty()) {
    sim::load_model(parts.model, [&](const std::string& name) {
      if (FileDescriptor file = FileDescriptor::try_open(name, O_RDONLY | O_NONBLOCK)) {
        files.emplace(name, std::move(file));
      }
      return name;
    });
  }
  return files;
}

LentDrive::LentDrive(std::string spec, const nlohmann::json& arguments)
    : spec_(std::move(spec)),
      arguments_(arguments),
      path_(attached_path(arguments, open::image_path(spec_), true)) {}

raid::Drive LentDrive::open() const {
  const open::DriveSpec parts = open::parse_drive_spec(spec_);
  std::unique_ptr<device::BlockDevice> file =
      device::open_file_device(parts.path, {.claim = true, .opened_as = path_});
  if (parts.model.empty()) {
    return file;
  }
  const sim::DriveModel model = sim::load_model(parts.model, [&](const std::string& name) {
    try {
      return attached_path(arguments_, name, false);
    } catch (const Error&) {
      return std::string();  // no file, but perhaps a model with options
    }
  });
  return std::make_shared<sim::SimDevice>(model, std::move(file), system_clock(), spec_);
}

}  // namespace tracklfs::control
