#include "lfsctl/commands.hpp"
#include "lfsctl/monitoring.hpp"

namespace tracklfs::lfsctl {
namespace {

Rows scrub_rows(const Json& result) {
  Rows rows{{"Checked", size_text(result.at("checked_bytes"))}};
  if (result.value("resumed", false)) {
    rows.emplace_back("Resumed", "that includes what an interrupted scrub had checked");
  }
  if (result.at("repaired_blocks") != 0) {
    rows.emplace_back("Repaired",
                      json_text(result["repaired_blocks"]) + " blocks, from other copies");
  }
  for (const Json& finding : result.at("findings")) {
    const Json& path = finding.at("path");
    rows.emplace_back("Damage", (path.is_null() ? "" : path.get<std::string>() + ": ") +
                                    finding.at("problem").get<std::string>());
  }
  if (result.at("clean") == true) {
    rows.emplace_back("Damage", "none");
  } else {
    rows.emplace_back("Advice", "restore the files named, then unmount and run fsck.lfs -y");
  }
  for (const Json& note : result.at("notes")) {
    rows.emplace_back("Note", note);
  }
  return rows;
}

// Writing is needed only to heal, and to remember the outcome.
std::unique_ptr<Target> open_to_scrub(const std::string& name) {
  try {
    return std::make_unique<Target>(name, Target::Access::kWrite);
  } catch (const Error&) {
    return std::make_unique<Target>(name, Target::Access::kRead);
  }
}

// A date in the future comes of a wrong clock, and must not put scrubs off.
bool is_scrub_due(const Json& health, uint64_t days) {
  if (health.at("scrubbing") == true) {
    return false;
  }
  const std::optional<int64_t> age = seconds_since_scrub(health);
  return !age || *age < 0 || std::chrono::seconds(*age) >= std::chrono::days(days) ||
         !health.at("unfinished_scrub").is_null();
}

Rows not_due_rows(const Json& result) {
  Rows rows = scrub_history_rows(result);
  rows.emplace_back("Note",
                    result.at("scrubbing") == true ? "one is running" : "the next is not due yet");
  return rows;
}

int scrub_target(const cli::Arguments& arguments) {
  static constexpr uint64_t kMaxDays = 3650;
  if (const std::optional<uint64_t> days = arguments.number("every", 0, kMaxDays)) {
    const Json health = Target(arguments.operand(0)).call("health");
    if (!health.contains("last_scrub")) {
      fail(ENOTSUP, "{}: its daemon is of an older release, which keeps no dates; mount it anew",
           arguments.operand(0));
    }
    if (!is_scrub_due(health, *days)) {
      print_result(arguments,
                   {{"due", false},
                    {"last_scrub", health["last_scrub"]},
                    {"unfinished_scrub", health.at("unfinished_scrub")},
                    {"scrubbing", health.at("scrubbing")}},
                   not_due_rows);
      return 0;
    }
  }
  const Json result = open_to_scrub(arguments.operand(0))
                          ->work("Scrubbing", "scrub",
                                 {{"restart", arguments.has("restart")},
                                  {"full_speed", arguments.has("full-speed")}});
  print_result(arguments, result, scrub_rows);
  return result.at("clean") == true ? 0 : 1;
}

}  // namespace

cli::Command scrub_command() {
  return {
      .name = "scrub",
      .purpose = "Read and verify every block in use, and name the damaged files",
      .operands = {"TARGET"},
      .options = {{"every", "DAYS", "do nothing if the last scrub finished less than DAYS ago"},
                  {"restart", "", "do not resume an interrupted scrub"},
                  {"full-speed", "", "do not give way to programs"},
                  kJsonOption},
      .run = scrub_target,
      .details = "The volume may be in use. It exits with 1 if it finds damage.",
  };
}

}  // namespace tracklfs::lfsctl
