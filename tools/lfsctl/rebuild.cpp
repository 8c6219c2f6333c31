#include "control/lent_drive.hpp"
#include "lfsctl/commands.hpp"
#include "open/open_device.hpp"

namespace tracklfs::lfsctl {
namespace {

Rows rebuild_rows(const Json& result) {
  Rows rows{{"Member " + json_text(result.at("member")), result.at("device")},
            {"Written", size_text(result.at("written_bytes"))}};
  if (result.at("lost_blocks") != 0) {
    rows.emplace_back("Lost blocks", json_text(result["lost_blocks"]));
    rows.emplace_back("Advice",
                      "another member has bad sectors; lfsctl scrub names any damaged files");
  }
  return rows;
}

int rebuild_onto(const cli::Arguments& arguments) {
  const std::optional<std::string> onto = arguments.text("onto");
  if (!onto || onto->empty()) {
    throw cli::UsageError("name the new member with --onto DEVICE");
  }
  Target target(arguments.operand(0), Target::Access::kWriteDegraded);
  const std::string drive = open::absolute_drive(*onto);
  const Json result =
      target.work("Rebuilding", "rebuild", {{"onto", drive}, {"force", arguments.has("force")}},
                  control::open_files_of_drive(drive));
  print_result(arguments, result, rebuild_rows);
  return result.at("lost_blocks") == 0 ? 0 : 1;
}

}  // namespace

cli::Command rebuild_command() {
  return {
      .name = "rebuild",
      .purpose = "Restore the member that an array lacks onto another drive",
      .operands = {"TARGET"},
      .options = {{"onto", "DEVICE", "the drive that takes its place, and is overwritten"},
                  {"force,f", "", "erase whatever that drive holds"},
                  kJsonOption},
      .run = rebuild_onto,
      .details = "The array may be in use. After an interruption, the same command carries on.",
  };
}

}  // namespace tracklfs::lfsctl
