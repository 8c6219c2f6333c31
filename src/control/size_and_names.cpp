// A volume's size, label and UUID.
#include "control/handlers.hpp"
#include "lfs/io/fixed_area.hpp"
#include "maintenance/housekeeper.hpp"
#include "maintenance/resize.hpp"
#include "raid/array.hpp"

namespace tracklfs::control {

Json handle_resize(const AdminRequest& request) {
  const auto turn = raid::as_array(request.device) != nullptr
                        ? take_turn_with_members(request)
                        : std::unique_lock<std::timed_mutex>();
  const Json& bytes = request.arguments.at("bytes");
  lfs::Volume& volume = request.volume();
  const maintenance::ResizeResult result = maintenance::resize_volume(
      volume, request.housekeeper().cleaner(),
      bytes.is_null() ? std::nullopt : std::optional(bytes.get<uint64_t>()), request.progress);
  const lfs::SpaceUsage space = volume.space();
  return {{"old_bytes", result.old_bytes},
          {"new_bytes", result.new_bytes},
          {"moved_bytes", result.moved_bytes},
          {"total_bytes", space.total_blocks * kBlockBytes},
          {"available_bytes", space.available_blocks * kBlockBytes}};
}

// A new label comes as a list of bytes, since it need not be UTF-8.
Json handle_names(const AdminRequest& request) {
  if (request.arguments.contains("label")) {
    const auto bytes = request.arguments["label"].get<std::vector<uint8_t>>();
    request.volume().set_label(std::string(bytes.begin(), bytes.end()));
  }
  const lfs::Superblock super =
      request.mounted ? request.volume().superblock() : lfs::load_superblock(request.device, false);
  return {{"label", super.label_text()}, {"uuid", super.uuid_text()}};
}

}  // namespace tracklfs::control
