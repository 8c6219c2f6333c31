#include "open/lost_labels.hpp"

#include <algorithm>

#include "device/signature.hpp"
#include "lfs/io/fixed_area.hpp"
#include "lfs/io/journal_labels.hpp"
#include "open/open_device.hpp"
#include "open/open_drive.hpp"

namespace tracklfs::open {
namespace {

// An older mklfs leaves a member's far labels behind its own volume.
bool is_known_otherwise(device::BlockDevice& drive, const std::string& name) {
  return !device::find_signatures(image_path(name), device::EmptyTable::kIgnore).empty() ||
         lfs::read_superblock(drive, lfs::kSuperblockSectors[0]) || lfs::read_journal_label(drive);
}

bool has_lost_labels(const std::string& name) {
  try {
    const auto drive =
        device::open_file_device(image_path(name), {.read_only = true, .lock = false});
    return raid::has_only_far_labels(*drive) && !is_known_otherwise(*drive, name);
  } catch (const Error&) {
    return false;  // opening the array says what is wrong with it
  }
}

}  // namespace

std::vector<std::string> members_with_lost_labels(std::string_view spec) {
  std::vector<std::string> drives = resolve_drives(spec);
  std::erase_if(drives, std::not_fn(has_lost_labels));
  return drives;
}

void restore_lost_labels(const std::string& drive, Clock& clock) {
  raid::restore_labels(*open_member(drive, clock));
}

}  // namespace tracklfs::open
