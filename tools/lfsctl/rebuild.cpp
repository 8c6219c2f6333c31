// lfsctl rebuild, replace and attach, which each fill a new member.

#include "control/lent_drive.hpp"
#include "geom/profile.hpp"
#include "lfsctl/commands.hpp"
#include "open/open_device.hpp"
#include "open/open_drive.hpp"

namespace tracklfs::lfsctl {
namespace {

std::vector<cli::Option> with_new_member_options(std::vector<cli::Option> options) {
  options.insert(
      options.end(),
      {{"force,f", "", "erase whatever the new drive holds"},
       {"geometry", "auto|none|PROFILE", "probe its tracks (default), ignore or load them"},
       {"probe-time", "DURATION", "probe for about this long at most (default: 1m)"},
       kJsonOption});
  return options;
}

// What the three commands tell the daemon of the new drive.
struct NewMemberRequest {
  NewMemberRequest(const cli::Arguments& given, const std::string& spec) {
    const std::string drive = open::absolute_drive(spec);
    const std::string geometry = given.text("geometry").value_or("auto");
    const Duration probe_time = given.duration("probe-time").value_or(std::chrono::minutes(1));
    files = control::open_files_of_drive(drive);
    arguments = {{"onto", drive},
                 {"force", given.has("force")},
                 {"probe_nanoseconds", geometry == "auto" ? probe_time.count() : 0}};
    if (geometry != "auto" && geometry != "none") {
      // Here its faults are told by its name.
      geom::load_profile(
          geometry,
          open::open_drive(drive, system_clock(), {.read_only = true, .lock = false})->info());
      files[geometry] = FileDescriptor::open(geometry, O_RDONLY);
      arguments["profile"] = geometry;
    }
  }

  Json arguments;
  control::OpenFiles files;
};

Rows new_member_rows(const Json& result) {
  Rows rows{{"Member " + json_text(result.at("member")), result.at("device")},
            {"Written", size_text(result.at("written_bytes"))}};
  if (const Json share = result.value("aligned_share", Json()); !share.is_null()) {
    rows.emplace_back("On its tracks", percent_text(share.get<double>()));
  }
  if (result.at("lost_blocks") != 0) {
    rows.emplace_back("Lost blocks", json_text(result["lost_blocks"]));
    rows.emplace_back("Advice",
                      "another member has bad sectors; lfsctl scrub names any damaged files");
  }
  if (!result.value("complete", true)) {
    rows.emplace_back("Advice", "mount it, and run lfsctl attach on the mount point to copy");
  }
  return rows;
}

int report_new_member(const cli::Arguments& arguments, const Json& result) {
  print_result(arguments, result, new_member_rows);
  return result.at("lost_blocks") == 0 ? 0 : 1;
}

std::string required_drive(const cli::Arguments& arguments, const std::string& option) {
  const std::string drive = arguments.text(option).value_or("");
  if (drive.empty()) {
    throw cli::UsageError(fmt::format("name the new member with --{} DEVICE", option));
  }
  return drive;
}

int rebuild_onto(const cli::Arguments& arguments) {
  const std::string onto = required_drive(arguments, "onto");
  Target target(arguments.operand(0), Target::Access::kWriteDegraded);
  const NewMemberRequest request(arguments, onto);
  return report_new_member(arguments,
                           target.work("Rebuilding", "rebuild", request.arguments, request.files));
}

// A drive has many names, so it is known by its label.
Json old_member(const std::string& name) {
  if (const std::optional<raid::MemberLabel> label = open::peek_at_label(name)) {
    return {{"name", name},
            {"number", label->index + 1},
            {"identity", label->array.members[label->index].identity}};
  }
  if (name.empty() || name.size() > 2 || name.find_first_not_of("0123456789") != name.npos) {
    fail(
        EINVAL,
        "{}: is not a member, or cannot be read; give the member's number, which lfsctl stat shows",
        name);
  }
  return {{"name", name}, {"number", std::stoul(name)}};
}

int replace_with(const cli::Arguments& arguments) {
  const std::string with = required_drive(arguments, "with");
  Target target(arguments.operand(0), Target::Access::kWrite);
  NewMemberRequest request(arguments, with);
  request.arguments["old"] = old_member(arguments.operand(1));
  return report_new_member(arguments,
                           target.work("Replacing", "replace", request.arguments, request.files));
}

// A device's number of members is fixed while it is open, so each step opens it anew.
int attach_drive(const cli::Arguments& arguments) {
  const std::string& name = arguments.operand(0);
  NewMemberRequest request(arguments, arguments.operand(1));
  Target(name, Target::Access::kWriteDegraded)
      .work("Preparing", "add_place", request.arguments, request.files);
  request.arguments["prepare"] = arguments.has("prepare");
  return report_new_member(arguments,
                           Target(name, Target::Access::kWriteDegraded)
                               .work("Copying", "rebuild", request.arguments, request.files));
}

}  // namespace

cli::Command rebuild_command() {
  return {
      .name = "rebuild",
      .purpose = "Restore the member that an array lacks onto another drive",
      .operands = {"TARGET"},
      .options = with_new_member_options(
          {{"onto", "DEVICE", "the drive that takes its place, and is overwritten"}}),
      .run = rebuild_onto,
      .details = "The array may be in use. After an interruption, the same command carries on.",
  };
}

cli::Command replace_command() {
  return {
      .name = "replace",
      .purpose = "Move a member that still works to another drive, keeping redundancy",
      .operands = {"TARGET", "OLD"},
      .options = with_new_member_options(
          {{"with", "DEVICE", "the drive that takes its place, and is overwritten"}}),
      .run = replace_with,
      .details =
          "OLD is the member's drive, or its number in lfsctl stat. The array may be in use.\n"
          "After an interruption, the same command carries on.",
  };
}

cli::Command attach_command() {
  return {
      .name = "attach",
      .purpose = "Make a mirror of a single drive, or add a third copy to a mirror",
      .operands = {"TARGET", "NEW"},
      .options = with_new_member_options(
          {{"prepare", "", "only label the drives, and leave the copying for later"}}),
      .run = attach_drive,
      .details =
          "NEW is overwritten. The volume must be unmounted to begin. After --prepare or an\n"
          "interruption, the same command carries on, mounted or not.",
  };
}

}  // namespace tracklfs::lfsctl
