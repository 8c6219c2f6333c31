#include "open/open_drive.hpp"

#include "sim/sim_device.hpp"

namespace tracklfs::open {

DriveSpec parse_drive_spec(std::string_view spec) {
  static constexpr std::string_view kPrefix = "sim:";
  if (!spec.starts_with(kPrefix)) {
    return {"", std::string(spec)};
  }
  const std::string_view rest = spec.substr(kPrefix.size());
  const size_t colon = rest.find(':');
  if (colon == std::string_view::npos || colon == 0 || colon + 1 == rest.size()) {
    fail(EINVAL, "{}: an emulated drive is written sim:MODEL:IMAGE, as in sim:x300:disk.img", spec);
  }
  return {std::string(rest.substr(0, colon)), std::string(rest.substr(colon + 1))};
}

std::string image_path(std::string_view spec) {
  return parse_drive_spec(spec).path;
}

std::unique_ptr<device::BlockDevice> open_drive(std::string_view spec, Clock& clock,
                                                const device::OpenOptions& options) {
  const DriveSpec parts = parse_drive_spec(spec);
  if (parts.model.empty()) {
    return device::open_file_device(parts.path, options);
  }
  const sim::DriveModel model = sim::load_model(parts.model);
  return std::make_unique<sim::SimDevice>(model, device::open_file_device(parts.path, options),
                                          clock, std::string(spec));
}

}  // namespace tracklfs::open
