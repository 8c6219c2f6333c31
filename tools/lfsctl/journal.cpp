// lfsctl journal add and drop.
#include "cli/interrupt.hpp"
#include "cli/scheduling.hpp"
#include "device/signature.hpp"
#include "device/udev_lock.hpp"
#include "journal/verdict.hpp"
#include "lfs/journal_device.hpp"
#include "lfsctl/commands.hpp"
#include "open/blank.hpp"
#include "open/journal_search.hpp"
#include "open/open_device.hpp"
#include "open/open_drive.hpp"
#include "raid/label.hpp"

namespace tracklfs::lfsctl {
namespace {

const cli::Option kDegradedOption{"degraded", "", "go on though the array lacks a member"};

std::unique_ptr<device::BlockDevice> open_for_journal_move(const cli::Arguments& arguments,
                                                           std::string_view journal_device) {
  const std::string& name = arguments.operand(0);
  if (const std::optional<device::MountEntry> mount = mount_named(name)) {
    fail(EBUSY, "{}: the volume is mounted at {}; unmount it, and name its device", name,
         mount->directory);
  }
  return open::open_device(name, system_clock(), {}, arguments.has("degraded"), journal_device);
}

Rows added_journal_rows(const Json& result) {
  return {{"Journal device", result.at("journal_device")},
          {"Journal", size_text(result.at("journal_region_bytes"))},
          {"Commits", fmt::format("{:.2f} ms", result.at("commit_ms").get<double>())},
          {"Verdict", result.at("verdict")}};
}

int add_journal(const cli::Arguments& arguments) {
  const std::string& name = arguments.operand(1);
  if (open::is_among_drives(name, open::resolve_drives(arguments.operand(0)))) {
    throw cli::UsageError(fmt::format("{}: the journal device cannot also hold the volume", name));
  }
  cli::catch_interrupts();
  cli::ask_for_prompt_wakeups();
  const auto device = open_for_journal_move(arguments, open::kNoJournalDevice);
  const std::shared_ptr<device::BlockDevice> drive = open::open_drive(name, system_clock(), {});
  const FileDescriptor udev_lock = device::keep_udev_away(open::image_path(name));
  lfs::check_journal_device(drive->info());
  lfs::prepare_for_journal_device(*device, system_clock());
  if (!arguments.has("force") && !lfs::is_leftover_journal(*device, *drive)) {
    open::require_blank(*drive);
  }
  cli::fail_if_interrupted();

  raid::erase_labels(*drive);
  device::wipe_signatures(open::image_path(name));
  const auto [region, calibration] = lfs::add_journal_device(*device, drive, system_clock());
  const Duration commit =
      calibration.skipping_pays ? calibration.skipped_commit : calibration.sequential_commit;
  print_result(arguments,
               {{"journal_device", name},
                {"journal_region_bytes", region.extent.bytes()},
                {"commit_ms", to_milliseconds(commit)},
                {"verdict", journal::verdict_text(calibration)}},
               added_journal_rows);
  return 0;
}

Rows dropped_journal_rows(const Json& result) {
  return {{"Journal", "on the volume's own device again"},
          {"Lost", result.at("lost").is_null() ? Json("nothing") : result["lost"]}};
}

// A name that was given is never passed over: it may only be mistyped.
std::unique_ptr<device::BlockDevice> open_with_journal_if_any(const cli::Arguments& arguments) {
  const std::string named = arguments.text("journal-device").value_or("");
  try {
    return open_for_journal_move(arguments, named);
  } catch (const Error& error) {
    if (error.code() != ENOMEDIUM || !named.empty()) {
      throw;
    }
    return open_for_journal_move(arguments, open::kNoJournalDevice);
  }
}

int drop_journal(const cli::Arguments& arguments) {
  const std::optional<std::string> lost = lfs::drop_journal_device(
      *open_with_journal_if_any(arguments), system_clock(), arguments.has("force"));
  print_result(arguments, {{"lost", lost ? Json(*lost) : Json()}}, dropped_journal_rows);
  return 0;
}

}  // namespace

cli::Command journal_command() {
  return {
      .name = "journal",
      .purpose = "Move an unmounted volume's journal to a drive of its own, or back",
      .subcommands =
          {{.name = "add",
            .purpose = "Make JOURNAL the volume's journal device; it is overwritten",
            .operands = {"DEVICE", "JOURNAL"},
            .options = {{"force,f", "", "erase whatever JOURNAL holds"},
                        kDegradedOption,
                        kJsonOption},
            .run = add_journal},
           {.name = "drop",
            .purpose = "Give the journal device up, even if it is missing",
            .operands = {"DEVICE"},
            .options = {{"force,f", "", "if it is missing after a crash, accept the loss"},
                        kJournalDeviceOption,
                        kDegradedOption,
                        kJsonOption},
            .run = drop_journal,
            .details = "Nothing is lost if the journal device is there, or the volume was "
                       "unmounted cleanly.\n"
                       "Otherwise it says what would be, and changes nothing without --force."}},
  };
}

}  // namespace tracklfs::lfsctl
