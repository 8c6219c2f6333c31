#include <fmt/ranges.h>

#include "base/log.hpp"
#include "base/machine_memory.hpp"
#include "base/printable.hpp"
#include "base/quantity.hpp"
#include "check/repair.hpp"
#include "cli/command.hpp"
#include "cli/interrupt.hpp"
#include "cli/progress_bar.hpp"
#include "device/signature.hpp"
#include "lfs/io/far_superblocks.hpp"
#include "lfs/io/fixed_area.hpp"
#include "open/lost_labels.hpp"
#include "open/open_device.hpp"
#include "open/open_drive.hpp"
#include "raid/parity_scrub.hpp"

namespace tracklfs::fsck {
namespace {

// As in fsck(8).
constexpr int kClean = 0;
constexpr int kCorrected = 1;
constexpr int kUncorrected = 4;
constexpr cli::ExitCodes kFailureCodes{.failure = 8, .usage = 16, .interrupted = 32};

enum class Mode { kCheck, kPreen, kRepair };

// While it lives, errors are not logged: the findings say all that they would.
class QuietAboutDamage {
 public:
  ~QuietAboutDamage() { set_log_sink(earlier_); }

 private:
  LogSink earlier_ = set_log_sink([](Severity severity, std::string_view message) {
    if (severity != Severity::kError) {
      fmt::print(stderr, "{}\n", message);
    }
  });
};

Mode chosen_mode(const cli::Arguments& arguments) {
  const bool preen = arguments.has("a") || arguments.has("p");
  if (int{arguments.has("n")} + int{preen} + int{arguments.has("y")} > 1) {
    throw cli::UsageError("give only one of -n, -a or -p, and -y");
  }
  if (preen) {
    return Mode::kPreen;
  }
  return arguments.has("y") ? Mode::kRepair : Mode::kCheck;
}

// A file's name may hold anything, a terminal's escape codes included.
void print_line(std::string_view line) {
  fmt::print("{}\n", printable(line));
}

void print_findings(const check::CheckReport& report) {
  for (const check::Finding& finding : report.findings) {
    print_line(finding.text());
  }
}

void print_clean(const std::string& name, std::string_view verdict,
                 const check::CheckReport& report) {
  for (const std::string& note : report.notes) {
    print_line(note);
  }
  fmt::print("{}: {}: {} files, {} directories, {} in use\n", name, verdict,
             report.inodes - report.directories, report.directories,
             format_size(report.stored_blocks * kBlockBytes));
  if (report.journal_commits > 0) {
    fmt::print("{}: the next mount will replay {} journal commits\n", name, report.journal_commits);
  }
}

int print_outcome(const std::string& name, const check::RepairReport& report) {
  print_findings(report.found);
  if (report.found.clean()) {
    print_clean(name, "clean", report.found);
    return kClean;
  }
  if (report.repaired && report.remaining.clean()) {
    print_clean(name, report.found.has_losses() ? "repaired, with the losses above" : "repaired",
                report.remaining);
    return kCorrected;
  }
  if (report.repaired) {
    fmt::print("{}: these errors remain; mount it with -o ro and copy the files off:\n", name);
    print_findings(report.remaining);
  } else {
    fmt::print("{}: errors found, and nothing changed; fsck.lfs -y repairs them{}\n", name,
               report.found.has_losses() ? ", and gives up what is lost" : "");
  }
  return kUncorrected;
}

// A block that only parity keeps readable is an error, though nothing is lost yet.
void add_array_findings(device::BlockDevice& device, const raid::ParityScrub& parity,
                        check::RepairReport& report) {
  if (parity.repaired_blocks() > 0) {
    report.found.findings.push_back(
        {"", fmt::format("blocks rewritten from the other members: {}", parity.repaired_blocks())});
    report.repaired = report.repaired || report.remaining.clean();
  }
  if (parity.wrong_rows() > 0) {
    const check::Finding finding{"", parity.complaint()};
    report.found.findings.push_back(finding);
    report.remaining.findings.push_back(finding);
  }
  if (const std::optional<std::string> degradation = raid::degradation_of(device)) {
    print_line(*degradation + "; run lfsctl rebuild");
  }
}

// A start that cannot be read is no sign of another use, and must not stand in a repair's way.
std::vector<std::string> foreign_signatures_on(const std::string& name) {
  try {
    return device::find_signatures(open::image_path(name), device::EmptyTable::kIgnore);
  } catch (const Error& error) {
    if (error.code() != EIO) {
      throw;
    }
    return {};
  }
}

// The second superblock and the far ones outlive a partition table, or another file system.
void refuse_reused_device(device::BlockDevice& device) {
  if (raid::as_array(device) != nullptr || lfs::read_current_superblock(device) ||
      (!lfs::read_superblock(device, lfs::kSuperblockSectors[1]) &&
       !lfs::find_far_superblock(device))) {
    return;
  }
  const std::string& name = device.info().name;
  if (const std::vector<std::string> found = foreign_signatures_on(name); !found.empty()) {
    fail(EEXIST,
         "{}: holds {}, made over a trackLFS volume; if that was a mistake, erase its signature "
         "with wipefs -a, and run fsck.lfs -y",
         name, fmt::join(found, " and "));
  }
}

// This comes before the array is opened, which it may take. Returns the members that had lost them.
std::vector<std::string> look_for_lost_labels(const std::string& name, Mode mode, Clock& clock) {
  if (mode == Mode::kPreen) {
    return {};  // a mount restores those that it can use
  }
  std::vector<std::string> members = open::members_with_lost_labels(name);
  for (size_t index = 0; index < members.size() && mode == Mode::kRepair; ++index) {
    open::restore_lost_labels(members[index], clock);
  }
  return members;
}

void add_label_findings(const std::vector<std::string>& members, Mode mode,
                        check::RepairReport& report) {
  for (const std::string& member : members) {
    report.found.findings.push_back({"", member + ": the labels at its start are gone"});
    report.repaired = report.repaired || (mode == Mode::kRepair && report.remaining.clean());
  }
}

int run_fsck(const cli::Arguments& arguments) {
  const Mode mode = chosen_mode(arguments);
  const std::string& name = arguments.operand(0);
  const std::string journal = arguments.text("journal-device").value_or("");
  Clock& clock = system_clock();
  const QuietAboutDamage quiet;

  if (mode == Mode::kPreen && !arguments.has("f") &&
      !check::needs_check(*open::open_device(name, clock, {.read_only = true}, true, journal),
                          clock)) {
    fmt::print("{}: clean; -f checks everything\n", printable(name));
    return kClean;
  }
  const std::vector<std::string> unlabelled = look_for_lost_labels(name, mode, clock);
  const auto device = open::open_device(name, clock, {.read_only = mode == Mode::kCheck},
                                        mode == Mode::kCheck || arguments.has("degraded"), journal);
  refuse_reused_device(*device);
  cli::ProgressBar bar("Checking");
  raid::ParityScrub parity(*device);
  const check::CheckOptions options{.batch_bytes = usable_memory_bytes() / 16,
                                    .progress = bar.callback(),
                                    .visit_partials = parity.checker()};
  // A repaired usage table no longer says truly when each segment was written.
  const auto rule_out_catching_up = [array = raid::as_array(*device)] {
    if (array != nullptr) {
      array->member_set().rule_out_catching_up();
    }
  };
  check::RepairReport report =
      mode == Mode::kCheck
          ? check::RepairReport{check::check_volume(*device, clock, options)}
          : check::repair_volume(*device, clock, options,
                                 mode == Mode::kPreen ? check::RepairScope::kLossless
                                                      : check::RepairScope::kEverything,
                                 rule_out_catching_up);
  if (mode != Mode::kCheck && report.remaining.clean()) {
    parity.repair(options.progress);
    cli::fail_if_interrupted();
  }
  bar.erase();
  add_array_findings(*device, parity, report);
  add_label_findings(unlabelled, mode, report);
  return print_outcome(printable(name), report);
}

}  // namespace
}  // namespace tracklfs::fsck

int main(int argc, char** argv) {
  const tracklfs::cli::Command command{
      .name = "fsck.lfs",
      .purpose = "Check and repair a trackLFS volume",
      .operands = {"DEVICE"},
      .options = {{"n", "", "check everything, and write nothing (the default)"},
                  {"p", "", "if there is a sign of trouble, check, and repair unless data is lost"},
                  {"a", "", "the same as -p"},
                  {"y", "", "check everything, and repair everything"},
                  {"f", "", "with -p, check even without a sign of trouble"},
                  {"journal-device", "DEVICE", "where the volume's UUID does not find it"},
                  {"degraded", "", "repair an array that lacks a member"}},
      .run = tracklfs::fsck::run_fsck,
      .details =
          "Exit codes: 0 clean, 1 repaired, 4 errors remain, 8 could not check, 16 usage,\n"
          "32 interrupted. A volume that only needs its journal replayed is clean.",
  };
  return tracklfs::cli::run_command(command, argc, argv, tracklfs::fsck::kFailureCodes);
}
