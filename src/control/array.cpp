// An array's members, and filling a new one.

#include "base/log.hpp"
#include "base/quantity.hpp"
#include "control/admin.hpp"
#include "control/handlers.hpp"
#include "control/lent_drive.hpp"
#include "device/signature.hpp"
#include "geom/probe.hpp"
#include "lfs/io/far_superblocks.hpp"
#include "lfs/volume.hpp"
#include "maintenance/attach.hpp"
#include "maintenance/catch_up.hpp"
#include "maintenance/rebuild.hpp"
#include "open/blank.hpp"
#include "open/open_device.hpp"
#include "raid/assembly.hpp"
#include "raid/growth.hpp"
#include "raid/planned_drive.hpp"

namespace tracklfs::control {
namespace {

// The drive that a request would make a member.
class NewDrive {
 public:
  explicit NewDrive(const AdminRequest& request)
      : request_(request), lent_(request.arguments.at("onto"), request.arguments) {}

  const std::string& name() const { return lent_.name(); }

  // The drive, if the array holds it already because it is being filled for that member.
  raid::Drive held_for(raid::Array& array, size_t member) const {
    const raid::MemberSet& member_set = array.member_set();
    const std::optional<raid::MemberLabel> label = open::peek_at_label(lent_.path());
    const bool succeeds = label && label->is_successor(member_set.label());
    if (!label || (!succeeds && !label->is_current(member_set.label())) ||
        !open::is_in_use(lent_.path())) {
      return nullptr;
    }
    if (label->index != member || (!succeeds && member_set.readable(member))) {
      fail(EBUSY, "{}: {} member {} of this array; name another drive", name(),
           succeeds ? "is replacing" : "is", label->index + 1);
    }
    return raid::without_plan(succeeds ? member_set.successor().drive
                                       : member_set.writable(member));
  }

  // Opens it for that place, and refuses it unless it fits and holds nothing of value.
  raid::Drive open_for(raid::Array& array, size_t member) const {
    if (raid::Drive held = held_for(array, member)) {
      return held;
    }
    raid::Drive drive = lent_.open();
    raid::require_fit_for_place(array, member, *drive);
    maintenance::require_fit_sectors(array, *drive);
    if (!is_former_member(array, *drive)) {
      erase(*drive);
    }
    return drive;
  }

  // Its empty place, if it is a member that can catch up.
  std::optional<size_t> place_to_resume(raid::Array& array) const {
    const raid::MemberSet& member_set = array.member_set();
    const std::optional<raid::MemberLabel> label = open::peek_at_label(lent_.path());
    if (!label || !raid::can_catch_up(*label, member_set.label()) ||
        member_set.writable(label->index)) {
      return std::nullopt;
    }
    return label->index;
  }

  // Lets it catch up, if it can.
  void offer_back_to(raid::Array& array) const {
    const std::optional<size_t> place = place_to_resume(array);
    if (!place) {
      return;
    }
    const raid::Drive held = raid::without_plan(array.member_set().returning(*place));
    maintenance::take_back(array, held && open::is_in_use(lent_.path()) ? held : open());
  }

  raid::Drive open() const { return lent_.open(); }

  void erase(device::BlockDevice& drive) const {
    if (request_.arguments.at("force") == false) {
      open::require_blank(drive, lent_.path());
    }
    device::wipe_signatures(lent_.path());
    lfs::erase_far_superblocks(drive);
  }

  raid::TrackLearner learner_for(const raid::Drive& drive) const {
    return [this, drive] { return learn_tracks(*drive); };
  }

 private:
  // Whether the drive was once a member, and holds nothing that the array does not.
  static bool is_former_member(raid::Array& array, device::BlockDevice& drive) {
    const raid::ArrayLabel newest = array.member_set().label();
    const std::optional<raid::MemberLabel> label = raid::read_label(drive);
    if (!label || label->array.identity != newest.identity) {
      return false;
    }
    for (size_t member = 0; member < newest.members.size(); ++member) {
      if (raid::written_apart(*label, {newest, member})) {
        return false;
      }
    }
    return label->array.epoch <= newest.epoch + 1;
  }

  geom::TrackMap learn_tracks(device::BlockDevice& drive) const {
    const Json& arguments = request_.arguments;
    if (arguments.contains("profile")) {
      return geom::load_profile(attached_path(arguments, arguments["profile"], false), drive.info())
          .tracks;
    }
    const Duration budget(arguments.value("probe_nanoseconds", Duration::rep{0}));
    if (budget <= Duration::zero()) {
      return {};
    }
    const Progress waiting = [&](uint64_t, uint64_t) { return carry_on(request_.progress, 0, 1); };
    const geom::ProbeResult probed =
        geom::probe_device(drive, system_clock(), {.budget = budget, .progress = waiting});
    if (!waiting(0, 0)) {
      fail(EINTR, "{}: interrupted before it became a member", name());
    }
    return probed.profile.tracks;
  }

  const AdminRequest& request_;
  LentDrive lent_;
};

raid::Array& require_array(const AdminRequest& request, std::string_view verb) {
  raid::Array* array = raid::as_array(request.device);
  if (array == nullptr) {
    fail(EINVAL,
         "{}: is a single drive, so it has no member to {}; lfsctl attach makes it a mirror",
         request.device.info().name, verb);
  }
  return *array;
}

std::timed_mutex& copying_mutex() {
  static std::timed_mutex one_at_a_time;
  return one_at_a_time;
}

// Opening the volume may heal something, and a half-built member must not miss that write. So this
// comes after the new drive has joined.
template <typename Copy>
raid::RebuildResult copy_with_volume(const AdminRequest& request, const Copy& copy) {
  if (request.mounted) {
    return copy(request.volume());
  }
  lfs::Volume volume(request.device, system_clock(), {.read_only = true});
  return copy(volume);
}

Json copy_report(size_t member, const NewDrive& drive, std::optional<double> aligned_share,
                 const raid::RebuildResult& result) {
  return {{"member", member + 1},
          {"device", drive.name()},
          {"complete", result.complete},
          {"aligned_share", aligned_share ? Json(*aligned_share) : Json()},
          {"written_bytes", result.written_bytes},
          {"lost_blocks", result.lost_blocks}};
}

Json rebuild_lacking(const AdminRequest& request, raid::Array& array) {
  if (array.degraded()) {
    array.allow_writing();  // under a read-only mount, this is the one thing that may write
  }
  raid::member_to_rebuild(array);  // refuses an array that lacks none
  const NewDrive onto(request);
  onto.offer_back_to(array);
  const size_t member = raid::member_to_rebuild(array);
  const raid::Drive drive = onto.open_for(array, member);
  const std::optional<double> share = raid::begin_rebuild(array, drive, onto.learner_for(drive));
  if (array.map().is_identity()) {
    maintenance::finish_making_mirror(array);
  }
  if (request.arguments.value("prepare", false)) {
    return copy_report(member, onto, share, {});
  }
  return copy_report(member, onto, share, copy_with_volume(request, [&](lfs::Volume& volume) {
                       return maintenance::rebuild_member(volume, drive, request.progress);
                     }));
}

size_t member_to_replace(raid::Array& array, const Json& old) {
  const std::vector<raid::ArrayLabel::Member> members = array.member_set().label().members;
  const size_t member = old.at("number").get<size_t>() - 1;
  if (member >= members.size() ||
      old.value("identity", members[member].identity) != members[member].identity) {
    fail(EINVAL, "{}: is no member of {}, or has been replaced; lfsctl stat lists the members",
         old.at("name").get<std::string>(), array.info().name);
  }
  return member;
}

// Attaching then carries on with that place.
void require_vacant(raid::Array& array, size_t member, const NewDrive& onto) {
  const raid::MemberSet& member_set = array.member_set();
  const raid::MemberStatus status = array.members()[member];
  if (status.name.empty() &&
      member_set.label().members[member].state == raid::MemberState::kActive) {
    fail(ENODEV, "{}: member {} is missing; name it too, or fill its place with lfsctl rebuild",
         array.info().name, member + 1);
  }
  if (member_set.returning(member) && !onto.place_to_resume(array)) {
    fail(EBUSY, "{0}: {1} is out of date; let it catch up first, with lfsctl rebuild --onto {1}",
         array.info().name, status.name);
  }
  if (member_set.writable(member) && !onto.held_for(array, member)) {
    fail(EBUSY, "{}: {} is not yet rebuilt; finish that first, with lfsctl rebuild",
         array.info().name, status.name);
  }
}

}  // namespace

// One that was just interrupted may still be recording how far it came.
std::unique_lock<std::timed_mutex> take_turn_with_members(const AdminRequest& request) {
  std::unique_lock turn(copying_mutex(), std::chrono::seconds(2));
  if (!turn) {
    fail(EBUSY, "{}: a rebuild or resize is running already", request.device.info().name);
  }
  return turn;
}

Json members_of(device::BlockDevice& device) {
  Json members = Json::array();
  if (raid::Array* array = raid::as_array(device)) {
    const raid::MemberSet::Successor successor = array->member_set().successor();
    for (const raid::MemberStatus& member : array->members()) {
      const bool is_replaced = successor.drive && successor.member == members.size();
      members.push_back({{"device", member.name.empty() ? Json() : Json(member.name)},
                         {"state", member.name.empty() ? "missing" : raid::to_string(member.state)},
                         {"successor", is_replaced ? Json(successor.drive->info().name) : Json()},
                         {"read_errors", member.read_errors},
                         {"write_errors", member.write_errors},
                         {"repaired_blocks", member.repaired_blocks}});
    }
  }
  return members;
}

Json handle_rebuild(const AdminRequest& request) {
  raid::Array& array = require_array(request, "rebuild");
  const auto turn = take_turn_with_members(request);
  return rebuild_lacking(request, array);
}

void catch_up_mirror(lfs::Volume& volume, const Progress& progress) {
  raid::Array* array = raid::as_array(volume.device());
  const std::lock_guard turn(copying_mutex());
  while (array != nullptr && volume.is_writable()) {
    const raid::Drive drive = maintenance::next_to_catch_up(*array);
    if (!drive) {
      return;
    }
    log(Severity::kInfo, "{}: catching up with the mirror", drive->info().name);
    const raid::RebuildResult result = maintenance::rebuild_member(volume, drive, progress);
    if (!result.complete) {
      return;
    }
    log(Severity::kInfo, "{}: has caught up; {} copied", drive->info().name,
        format_size(result.written_bytes));
    if (result.lost_blocks > 0) {
      log(Severity::kError,
          "{}: {} blocks could be read on no other member; lfsctl scrub names any damaged files",
          drive->info().name, result.lost_blocks);
    }
  }
}

Json handle_replace(const AdminRequest& request) {
  raid::Array& array = require_array(request, "replace");
  const auto turn = take_turn_with_members(request);
  const size_t member = member_to_replace(array, request.arguments.at("old"));
  const raid::MemberSet::Successor successor = array.member_set().successor();
  const bool is_being_replaced = successor.drive && successor.member == member;
  if (array.member_set().lacking() == member && !is_being_replaced) {
    return rebuild_lacking(request, array);
  }
  array.allow_writing();
  const NewDrive with(request);
  const raid::Drive drive = with.open_for(array, member);
  const std::optional<double> share =
      raid::begin_replacement(array, member, drive, with.learner_for(drive));
  return copy_report(member, with, share, copy_with_volume(request, [&](lfs::Volume& volume) {
                       return maintenance::replace_member(volume, request.progress);
                     }));
}

// The new drive is checked first, so that a volume is never left waiting for one that is refused.
Json handle_add_place(const AdminRequest& request) {
  const std::string& name = request.device.info().name;
  const NewDrive onto(request);
  raid::Array* array = raid::as_array(request.device);
  if (array != nullptr && !array->is_mirror()) {
    fail(EINVAL, "{}: is RAID-5, which cannot gain members; lfsctl replace moves one", name);
  }
  if (const std::optional<size_t> member =
          array != nullptr ? array->member_set().lacking() : std::nullopt) {
    require_vacant(*array, *member, onto);
    return Json::object();
  }
  const size_t places = array != nullptr ? array->members().size() : 1;
  if (array != nullptr) {
    onto.held_for(*array, places);  // refuses a drive that is a member already
  }
  if (places == raid::kMaxMirrorMembers) {
    fail(EINVAL, "{}: has {} members, which is the most; lfsctl replace moves one", name, places);
  }
  if (request.mounted) {
    fail(EBUSY,
         "{}: is mounted; unmount it, and run lfsctl attach on the device; with --prepare that "
         "takes seconds, and the copying can follow while it is mounted",
         name);
  }
  if (array != nullptr) {
    onto.open_for(*array, places);
    raid::add_place(*array);
  } else {
    const raid::Drive second = onto.open();
    maintenance::require_fit_to_mirror(request.device, *second);
    onto.erase(*second);
    maintenance::make_mirror_of(request.device, system_clock(), request.progress);
  }
  return Json::object();
}

}  // namespace tracklfs::control
