// lfsdisk qualify: its consent, its order of work, and its two files.
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/aligned_buffer.hpp"
#include "base/log.hpp"
#include "base/quantity.hpp"
#include "cli/interrupt.hpp"
#include "device/signature.hpp"
#include "device/udev_lock.hpp"
#include "lfs/io/far_superblocks.hpp"
#include "lfsdisk/commands.hpp"
#include "lfsdisk/qualify/drive_trials.hpp"
#include "lfsdisk/qualify/file_systems.hpp"
#include "open/blank.hpp"
#include "open/open_drive.hpp"
#include "raid/label.hpp"

namespace tracklfs::lfsdisk {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kSmallestQualified = 320 * kMiB;  // for XFS
constexpr int kProbeTimeFactor = 12;

// Finds out before minutes of work whether their result can be kept.
void require_new_report(const std::string& path) {
  if (std::error_code unknown; fs::exists(fs::symlink_status(path, unknown))) {
    fail(EEXIST, "{}: exists; remove it, or choose another name with --output", path);
  }
  if (access(fs::absolute(path).parent_path().c_str(), W_OK | X_OK) != 0) {
    fail_errno("{}: cannot write the report", path);
  }
}

void write_report(const std::string& path, const std::string& text) {
  std::ofstream file(path);
  if (!(file << text << std::flush)) {
    fail_errno("{}: cannot write the report", path);
  }
}

// A link in /dev/disk/by-id holds the serial number, and must not reach a message in the report.
std::string without_serial_number(const std::string& spec) {
  std::error_code unknown;
  return fs::is_block_file(spec, unknown) ? fs::canonical(spec).string() : spec;
}

void make_blank(device::BlockDevice& drive) {
  device::wipe_signatures(open::image_path(drive.info().name));
  raid::erase_labels(drive);
  lfs::erase_far_superblocks(drive);
  drive.write(Sector{0}, AlignedBuffer::zeroed(byte_offset(lfs::kFixedAreaEnd)).bytes());
  drive.flush();
}

geom::DiskProfile erase_and_try(const std::string& spec, bool force, Duration time,
                                Findings& findings) {
  const auto drive = open::open_drive(spec, system_clock(), {});
  const FileDescriptor udev_lock = device::keep_udev_away(open::image_path(spec));
  device::require_fit_to_format(drive->info());
  if (drive->info().size_bytes < kSmallestQualified) {
    fail(EINVAL, "{}: {} is too small; it needs {}", spec, format_size(drive->info().size_bytes),
         format_size(kSmallestQualified));
  }
  if (!force) {
    open::require_blank(*drive);
  }
  cli::catch_interrupts();
  make_blank(*drive);
  return try_bare_drive(*drive, kProbeTimeFactor * time, findings);
}

int qualify_drive(const cli::Arguments& arguments) {
  const std::string spec = without_serial_number(arguments.operand(0));
  if (!arguments.has("erase")) {
    throw cli::UsageError(
        fmt::format("everything on {} would be lost; add --erase if you mean it", spec));
  }
  const Duration time = arguments.duration("time").value_or(std::chrono::seconds(5));
  if (time < std::chrono::milliseconds(100) || time > std::chrono::minutes(10)) {
    throw cli::UsageError("--time must be between 100ms and 10m");
  }
  const std::string name = arguments.text("output").value_or("drive-report");
  require_new_report(name + ".txt");
  require_new_report(name + ".json");

  Findings findings;
  const geom::DiskProfile profile = erase_and_try(spec, arguments.has("force"), time, findings);
  findings["file_systems"] = compare_file_systems(spec, profile, time);

  const std::string page = findings_page(findings);
  const std::string json = findings.dump(2, ' ', false, Findings::error_handler_t::replace) + "\n";
  fmt::print("{}", arguments.has("json") ? json : page);
  write_report(name + ".txt", page);
  write_report(name + ".json", json);
  log(Severity::kInfo, "wrote {0}.txt and {0}.json, which hold no serial number", name);
  make_blank(*open::open_drive(spec, system_clock(), {}));
  return 0;
}

}  // namespace

cli::Command qualify_command() {
  return {
      .name = "qualify",
      .purpose = "Erase a spare drive, test it for a few minutes, and write a report to share",
      .operands = {"DEVICE"},
      .options = {{"erase", "", "agree to lose everything on DEVICE"},
                  {"force,f", "", "go on though it holds a file system or a partition table"},
                  {"output,o", "NAME", "write NAME.txt and NAME.json (default: drive-report)"},
                  {"time", "DURATION", "of each timed run; the rest goes by it (default: 5s)"},
                  {"json", "", "print the JSON instead of the page"}},
      .run = qualify_drive,
      .details =
          "It measures rotation, tracks, skipping and flushes with the write cache on and off, "
          "and\n"
          "trackLFS beside ext4 and XFS. Run it as root, while the machine is idle.",
  };
}

}  // namespace tracklfs::lfsdisk
