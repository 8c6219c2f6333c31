#include "maintenance/far_labels.hpp"

#include "base/log.hpp"
#include "raid/array.hpp"

namespace tracklfs::maintenance {
namespace {

std::vector<raid::Drive> members_whose_room_is(bool enough, raid::Array& array) {
  std::vector<raid::Drive> drives;
  for (size_t member = 0; member < array.member_set().size(); ++member) {
    const raid::Drive drive = array.member_set().writable(member);
    if (drive &&
        raid::has_far_room(*drive, {array.member_set().label(), member}, array.map()) == enough) {
      drives.push_back(drive);
    }
  }
  return drives;
}

}  // namespace

bool lacks_far_labels(device::BlockDevice& device, Clock& /*clock*/) {
  raid::Array* array = raid::as_array(device);
  return array != nullptr && array->member_set().label().version < raid::kLabelVersion &&
         !members_whose_room_is(true, *array).empty();
}

void add_far_labels(device::BlockDevice& device, Clock& /*clock*/, const Progress& /*progress*/) {
  raid::Array& array = *raid::as_array(device);
  array.member_set().upgrade_labels();
  for (const raid::Drive& drive : members_whose_room_is(false, array)) {
    log(Severity::kWarning,
        "{}: has no room for a label at its end, and keeps only those at its start",
        drive->info().name);
  }
}

}  // namespace tracklfs::maintenance
