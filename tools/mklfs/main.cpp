#include "array.hpp"
#include "cli/command.hpp"
#include "cli/interrupt.hpp"
#include "cli/progress_bar.hpp"
#include "cli/scheduling.hpp"
#include "journal_target.hpp"
#include "report.hpp"
#include "target.hpp"

namespace tracklfs::mklfs {
namespace {

void format_drive(Request request) {
  Target target(request.drives.front(), request);
  JournalTarget journal(request);
  device::BlockDevice& device = *target.device();
  lfs::check_format(device.info(), request.format);

  cli::ProgressBar probing("Probing");
  const DriveGeometry found =
      learn_geometry(device, request.geometries.front(), request.probe_time, probing.callback());
  probing.erase();
  request.format.tracks = found.tracks;
  lfs::check_format(device.info(), request.format);
  cli::fail_if_interrupted();

  cli::ProgressBar formatting("Formatting");
  request.format.progress = formatting.callback();
  target.erase();
  lfs::FormatResult result = lfs::format_volume(device, system_clock(), request.format);
  journal.give_to(device, result);
  formatting.erase();
  compare_commits_with_rotation(device, result.super, request.drives, {&found, 1});
  if (!request.quiet) {
    print_report(device.info(), result, found);
    journal.print();
  }
}

int make_volume(const cli::Arguments& arguments) {
  Request request = parse_request(arguments);
  cli::catch_interrupts();
  cli::ask_for_prompt_wakeups();
  if (request.is_array()) {
    format_array(std::move(request));
  } else {
    format_drive(std::move(request));
  }
  return 0;
}

cli::Command mklfs_command() {
  return {
      .name = "mklfs",
      .purpose = "Make a trackLFS volume, with one segment for each track",
      .operands = {"DEVICE"},
      .options = {{"force,f", "", "erase whatever the device holds"},
                  {"label,L", "LABEL", "a name of up to 64 bytes"},
                  {"uuid,U", "UUID", "instead of a random one"},
                  {"quiet,q", "", "print only warnings and errors"},
                  {"size", "SIZE", "create the image file, with this size"},
                  {"geometry", "auto|none|PROFILE",
                   "probe the tracks (default), ignore or load them"},
                  {"probe-time", "DURATION", "probe for about this long at most (default: 1m)"},
                  {"segment-size", "SIZE", "use fixed segments, whatever the tracks"},
                  {"journal-size", "SIZE", "2M to 256M (default: 1/32 of the device, up to 128M)"},
                  {"journal-device", "DEVICE", "put the journal on this other drive"},
                  {"no-satellites", "", "keep all commits at the start of the drive"},
                  {"sector-size", "4096|512",
                   "align writes to this (default: 4096, for any drive)"},
                  {"mirror", "", "keep a whole copy on each member"},
                  {"no-twins", "", "keep one copy of metadata, not two"},
                  {"raid5", "", "make an array that survives the loss of any one member"}},
      .run = make_volume,
      .details =
          "DEVICE is a block device, an image file, or sim:MODEL:IMAGE. With --mirror it is 2 or "
          "3\n"
          "of those joined by commas, with --raid5 3 to 16, and so are the profiles.",
  };
}

}  // namespace
}  // namespace tracklfs::mklfs

int main(int argc, char** argv) {
  return tracklfs::cli::run_command(tracklfs::mklfs::mklfs_command(), argc, argv);
}
