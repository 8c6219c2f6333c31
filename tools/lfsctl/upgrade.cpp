#include "maintenance/upgrade.hpp"

#include "cli/progress_bar.hpp"
#include "lfsctl/commands.hpp"

namespace tracklfs::lfsctl {
namespace {

Rows upgrade_rows(const Json& result) {
  Rows rows;
  for (const Json& feature : result.at("features")) {
    rows.emplace_back(result.at("dry_run") == true ? "Would add" : "Added",
                      feature.at("description"));
  }
  if (rows.empty()) {
    rows.emplace_back("Up to date", "there is nothing to add");
  }
  return rows;
}

int upgrade_device(const cli::Arguments& arguments) {
  const std::string& name = arguments.operand(0);
  if (const std::optional<device::MountEntry> mount = mount_named(name)) {
    fail(EBUSY, "{}: the volume is mounted at {}; unmount it, and name its device", name,
         mount->directory);
  }
  const bool dry_run = arguments.has("dry-run");
  const auto device = open_unmounted(name, {.read_only = dry_run});
  Json features = Json::array();
  {
    cli::ProgressBar bar("Upgrading");
    for (const maintenance::UpgradeStep& step :
         dry_run ? maintenance::needed_upgrades(*device, system_clock())
                 : maintenance::upgrade_volume(*device, system_clock(), bar.callback())) {
      features.push_back({{"name", step.name}, {"description", step.description}});
    }
  }
  print_result(arguments, {{"dry_run", dry_run}, {"features", features}}, upgrade_rows);
  return 0;
}

}  // namespace

cli::Command upgrade_command() {
  return {
      .name = "upgrade",
      .purpose = "Give an older volume the features that mklfs now sets by default",
      .operands = {"DEVICE"},
      .options = {{"dry-run", "", "only list what the volume lacks"}, kJsonOption},
      .run = upgrade_device,
      .details =
          "The volume must be unmounted. After an interruption or a power cut, the same command\n"
          "carries on. There is no way back: older releases can no longer write the volume.",
  };
}

}  // namespace tracklfs::lfsctl
