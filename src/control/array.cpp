// An array's members, and rebuilding one.
#include "control/handlers.hpp"
#include "control/lent_drive.hpp"
#include "device/signature.hpp"
#include "lfs/volume.hpp"
#include "maintenance/rebuild.hpp"
#include "open/blank.hpp"
#include "open/open_device.hpp"

namespace tracklfs::control {
namespace {

// The drive, if the array holds it already because it is being rebuilt.
raid::Drive drive_being_rebuilt(raid::Array& array, const LentDrive& lent) {
  const std::optional<raid::MemberLabel> label = open::peek_at_label(lent.path());
  if (!label || !label->is_current(array.member_set().label()) || !open::is_in_use(lent.path())) {
    return nullptr;
  }
  if (label->index != raid::member_to_rebuild(array)) {
    fail(EBUSY, "{}: is member {} of this array; name another drive", lent.name(),
         label->index + 1);
  }
  return array.member_set().writable(label->index);
}

// Whether the drive was once a member, and holds nothing that the array does not.
bool is_former_member(raid::Array& array, device::BlockDevice& drive) {
  const raid::ArrayLabel newest = array.member_set().label();
  const std::optional<raid::MemberLabel> label = raid::read_label(drive);
  return label && label->array.identity == newest.identity &&
         label->array.epoch <= newest.epoch + 1;
}

raid::Drive open_new_member(raid::Array& array, const LentDrive& lent, bool force) {
  raid::Drive drive = lent.open();
  raid::require_fit_to_rebuild(array, *drive);
  if (!is_former_member(array, *drive)) {
    if (!force) {
      open::require_blank(*drive, lent.path());
    }
    device::wipe_signatures(lent.path());
  }
  return drive;
}

}  // namespace

Json members_of(device::BlockDevice& device) {
  Json members = Json::array();
  if (const raid::Array* array = raid::as_array(device)) {
    for (const raid::MemberStatus& member : array->members()) {
      members.push_back({{"device", member.name.empty() ? Json() : Json(member.name)},
                         {"state", member.name.empty() ? "missing" : raid::to_string(member.state)},
                         {"read_errors", member.read_errors},
                         {"write_errors", member.write_errors},
                         {"repaired_blocks", member.repaired_blocks}});
    }
  }
  return members;
}

Json handle_rebuild(const AdminRequest& request) {
  const std::string& name = request.device.info().name;
  raid::Array* array = raid::as_array(request.device);
  if (array == nullptr) {
    fail(EINVAL, "{}: is a single drive, so it has no member to rebuild", name);
  }
  // One that was just interrupted may still be recording how far it came.
  static std::timed_mutex one_at_a_time;
  const std::unique_lock turn(one_at_a_time, std::chrono::seconds(2));
  if (!turn) {
    fail(EBUSY, "{}: a rebuild is running already", name);
  }
  if (array->degraded()) {
    array->allow_writing();  // under a read-only mount, this is the one thing that may write
  }
  const size_t member = raid::member_to_rebuild(*array);
  const LentDrive onto(request.arguments.at("onto"), request.arguments);
  raid::Drive drive = drive_being_rebuilt(*array, onto);
  if (!drive) {
    drive = open_new_member(*array, onto, request.arguments.at("force"));
  }
  // Opening the volume may heal something, and a half-built member must not miss that write.
  raid::begin_rebuild(*array, drive);
  std::optional<lfs::Volume> unmounted;
  lfs::Volume& volume = request.mounted ? request.volume()
                                        : unmounted.emplace(*array, system_clock(),
                                                            lfs::VolumeOptions{.read_only = true});
  const raid::RebuildResult result = maintenance::rebuild_member(volume, drive, request.progress);
  return {{"member", member + 1},
          {"device", onto.name()},
          {"written_bytes", result.written_bytes},
          {"lost_blocks", result.lost_blocks}};
}

}  // namespace tracklfs::control
