// lfsctl calibrate.
#include "device/write_cache.hpp"
#include "lfsctl/commands.hpp"

namespace tracklfs::lfsctl {
namespace {

void add_measurement_rows(const Json& drive, Rows& rows) {
  const std::string cache = cache_text(drive);
  const std::string name = drive.at("device");
  rows.emplace_back("Drive", cache.empty() ? name : fmt::format("{}, {}", name, cache));
  if (!drive.at("rpm").is_null()) {
    rows.emplace_back("  rotation", json_text(drive["rpm"]) + " rpm");
  }
  const auto add_time = [&](const char* label, const Json& time) {
    if (!time.is_null()) {
      rows.emplace_back(label, fmt::format("{:.2f} ms a 4 KiB commit", time.get<double>()));
    }
  };
  add_time("  in sequence", drive.at("sequential_commit_ms"));
  add_time("  with skipping", drive.at("skipped_commit_ms"));
  rows.emplace_back("  verdict", drive.at("explanation"));
}

Rows calibrate_rows(const Json& result) {
  Rows rows;
  for (const char* list : {"drives", "with_cache_switched"}) {
    for (const Json& drive : result.value(list, Json::array())) {
      add_measurement_rows(drive, rows);
    }
  }
  rows.emplace_back("Journal", result.at("journal_mode"));
  return rows;
}

int calibrate_journal(const cli::Arguments& arguments) {
  Target target(arguments.operand(0), Target::Access::kWrite);
  const Json result =
      target.work("Measuring", "calibrate", {{"both_caches", arguments.has("both-caches")}});
  print_result(arguments, result, calibrate_rows);
  if (result.at("measured") == false) {
    fail(EBUSY,
         "{}: the timings were too noisy to replace a skip model; try again while the drive and "
         "the processors are idle",
         target.name());
  }
  return 0;
}

}  // namespace

std::string cache_text(const Json& drive) {
  if (drive.value("write_cache", Json()).is_null()) {
    return "";
  }
  return device::describe({drive.at("write_cache").get<bool>(), drive.at("fua").get<bool>()});
}

cli::Command calibrate_command() {
  return {
      .name = "calibrate",
      .purpose = "Measure the skip model anew",
      .operands = {"TARGET"},
      .options = {{"both-caches", "", "also measure with the drive's write cache switched over"},
                  kJsonOption},
      .run = calibrate_journal,
      .details =
          "It times writes in the journal for a few seconds, during which fsync waits. If other\n"
          "work disturbs them, it keeps the model that there is, and exits with 1.",
  };
}

}  // namespace tracklfs::lfsctl
