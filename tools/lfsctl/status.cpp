// lfsctl stat and health.
#include "base/units.hpp"
#include "lfsctl/advice.hpp"
#include "lfsctl/commands.hpp"
#include "lfsctl/monitoring.hpp"

namespace tracklfs::lfsctl {
namespace {

std::string share_text(const Json& part, const Json& whole) {
  return fmt::format("{} ({})", size_text(part),
                     percent_text(ratio(part.get<uint64_t>(), whole.get<uint64_t>())));
}

std::string state_text(const Json& stat) {
  if (stat.at("mounted") == false) {
    return "not mounted";
  }
  return stat.at("read_only") == true ? "mounted read-only" : "mounted";
}

std::string volume_size_text(const Json& stat) {
  const std::string size = size_text(stat.at("volume_bytes"));
  const uint64_t unused = stat.value("unused_bytes", uint64_t{0});
  return unused == 0
             ? size
             : fmt::format("{}; the device has {} more, which lfsctl resize TARGET max adds", size,
                           size_text(unused));
}

std::string available_text(const Json& stat) {
  const uint64_t reserve = stat.value("root_reserve_bytes", uint64_t{0});
  return fmt::format(
      "{} of {}{}", size_text(stat.at("available_bytes")), size_text(stat.at("total_bytes")),
      reserve == 0 ? "" : fmt::format("; {} of it only to root", size_text(reserve)));
}

std::string snapshots_text(const Json& stat) {
  const uint64_t count = stat.value("snapshot_count", uint64_t{0});
  const uint64_t bytes = stat.value("snapshot_bytes", uint64_t{0});
  return count == 0 && bytes == 0 ? "none" : fmt::format("{}, holding {}", count, size_text(bytes));
}

std::string compression_text(const Json& stat) {
  std::string method = stat.value("compression", "off");
  const uint64_t saved = stat.value("compression_saved_bytes", uint64_t{0});
  if (saved == 0) {
    return method;
  }
  return fmt::format("{}; it saves {}", method == "off" ? "of some files" : method,
                     size_text(saved));
}

// An older daemon says none of this.
void add_skipping_rows(const Json& stat, Rows& rows) {
  if (const Json reason = stat.value("skipping_off_because", Json()); !reason.is_null()) {
    rows.emplace_back("  not skipping", reason);
  } else if (stat.value("skip_model_in_doubt", false)) {
    rows.emplace_back("  skip model", "in doubt after noisy timings; it is checked when idle");
  }
  if (const std::string cache = cache_text(stat); !cache.empty()) {
    rows.emplace_back("  its drive", cache);
  }
}

void add_commit_rows(const Json& stat, Rows& rows) {
  const uint64_t commits = stat.at("commits");
  rows.emplace_back("Commits", fmt::format("{} since it was mounted", commits));
  if (commits == 0) {
    return;
  }
  const Json& latency = stat.at("commit_latency_ms");
  rows.emplace_back("Commit latency",
                    fmt::format("p50 {:.2f} ms, p90 {:.2f} ms, p99 {:.2f} ms, max {:.2f} ms",
                                latency.at("p50").get<double>(), latency.at("p90").get<double>(),
                                latency.at("p99").get<double>(), latency.at("max").get<double>()));
  if (stat.at("journal_mode") == "skip") {
    const uint64_t missed = stat.at("missed_revolutions");
    rows.emplace_back("Missed revolutions",
                      fmt::format("{} ({})", missed, percent_text(ratio(missed, commits))));
  }
  if (stat.value("satellites", 0) > 0) {
    const uint64_t near = stat.at("satellite_commits");
    rows.emplace_back("In satellites", fmt::format("{} ({}); {} of {} satellites are in use", near,
                                                   percent_text(ratio(near, commits)),
                                                   json_text(stat.at("usable_satellites")),
                                                   json_text(stat["satellites"])));
  }
}

void add_cache_rows(const Json& stat, Rows& rows) {
  if (!stat.contains("cache_bytes")) {
    return;  // not mounted, or an older daemon
  }
  rows.emplace_back("Cache", fmt::format("{}; blocks take {}", size_text(stat["cache_bytes"]),
                                         size_text(stat.at("cache_used_bytes"))));
  if (stat.at("idle_cache_bytes") != 0) {
    rows.emplace_back("  in idle memory", fmt::format("{} more, of at most {}",
                                                      size_text(stat.at("idle_cache_used_bytes")),
                                                      size_text(stat["idle_cache_bytes"])));
  }
  rows.emplace_back("  for read-ahead", "at most " + size_text(stat.at("read_ahead_bytes")));
}

void add_member_rows(const Json& stat, Rows& rows) {
  if (stat.at("members").empty() && stat.contains("read_errors")) {
    rows.emplace_back("Drive errors", fmt::format("{} read errors, {} blocks repaired",
                                                  json_text(stat["read_errors"]),
                                                  json_text(stat.at("repaired_blocks"))));
  }
  size_t number = 0;
  for (const Json& member : stat.at("members")) {
    std::string text = member.at("state");
    if (!member.at("device").is_null()) {
      text = fmt::format("{}: {}; {} read errors, {} write errors, {} blocks repaired",
                         member["device"].get<std::string>(), text,
                         json_text(member.at("read_errors")), json_text(member.at("write_errors")),
                         json_text(member.at("repaired_blocks")));
    }
    rows.emplace_back(fmt::format("Member {}", ++number), text);
    if (const Json successor = member.value("successor", Json()); !successor.is_null()) {
      rows.emplace_back("  being replaced by", successor);
    }
  }
}

Rows judged_stat_rows(const Json& stat) {
  Rows rows = stat_rows(stat);
  std::ranges::copy(scrub_history_rows(stat), std::back_inserter(rows));
  std::ranges::copy(stat_advice(stat), std::back_inserter(rows));
  return rows;
}

int show_stat(const cli::Arguments& arguments) {
  print_result(arguments, Target(arguments.operand(0)).call("stat"), judged_stat_rows);
  return 0;
}

Json read_health(const cli::Arguments& arguments, Duration timeout) {
  const std::string& name = arguments.operand(0);
  if (!arguments.has("clear-errors")) {
    return read_status(name, {"health"}, timeout).at("health");
  }
  Json health =
      Target(name, Target::Access::kWrite).call_within(timeout, "health", {{"clear_errors", true}});
  if (!health.contains("failing_members")) {
    fail(ENOTSUP, "{}: its daemon is of an older release; mount it anew to clear the counts", name);
  }
  return health;
}

int show_health(const cli::Arguments& arguments) {
  if (arguments.has("watch") ? arguments.has("clear-errors")
                             : arguments.has("interval") || arguments.has("hooks")) {
    throw cli::UsageError("--interval and --hooks go with --watch, and --clear-errors does not");
  }
  if (arguments.has("watch")) {
    watch_health(arguments);
    return 0;
  }
  const Duration timeout = status_timeout(arguments);
  try {
    const Json health = with_status(read_health(arguments, timeout));
    print_result(arguments, health, health_rows);
    return health.at("healthy") == true ? 0 : 1;
  } catch (const Error& error) {
    if (arguments.has("json")) {
      print_result(arguments, health_after(error, arguments.operand(0)), health_rows);
    }
    throw;
  }
}

}  // namespace

Rows health_rows(const Json& health) {
  Rows rows{{"Health", health.at("healthy") == true ? "good" : "bad"}};
  for (const Json& problem : health.at("problems")) {
    rows.emplace_back("Problem", problem);
  }
  for (const Json& warning : health.value("warnings", Json::array())) {
    rows.emplace_back("Warning", warning);
  }
  std::ranges::copy(scrub_history_rows(health), std::back_inserter(rows));
  if (health.at("damaged_blocks") != 0) {
    rows.emplace_back("Advice", "lfsctl scrub names the damaged files; fsck.lfs -y repairs");
  } else if (health.at("failed") == true) {
    rows.emplace_back("Advice", "unmount it, check the drive, and run fsck.lfs");
  }
  if (health.value("journal_device_failed", false)) {
    rows.emplace_back("Advice", "unmount it, which loses nothing, and run lfsctl journal drop");
  }
  if (health.value("bad_copies", 0) > 0) {
    rows.emplace_back("Advice", "a writable mount restores them; lfsctl scrub looks for more");
  }
  if (health.value("twins_incomplete", false)) {
    rows.emplace_back("Note", "some metadata has no second copy yet; a writable mount adds it");
  }
  if (health.at("degraded") == true) {
    rows.emplace_back("Advice", "lfsctl rebuild TARGET --onto DEVICE restores the member");
  }
  if (health.value("failing_members", 0) > 0) {
    rows.emplace_back(
        "Advice",
        "scrub, then lfsctl replace that member, or lfsctl attach a second drive to a "
        "single one; --clear-errors ends the warning");
  }
  return rows;
}

Rows stat_rows(const Json& stat) {
  const std::string device = stat.at("device");
  const Json& segment_bytes = stat.at("segment_bytes");
  Rows rows{
      {"Device", stat.at("emulated") == true ? device + " (emulated)" : device},
      {"State", state_text(stat)},
      {"Label", stat.at("label")},
      {"UUID", stat.at("uuid")},
      {"Format version", json_text(stat.at("format_version"))},
      {"Copies of metadata", std::to_string(stat.value("metadata_copies", 1))},
      {"Size", volume_size_text(stat)},
      {"Available to files", available_text(stat)},
      {"Snapshots", snapshots_text(stat)},
      {"Compression", compression_text(stat)},
      {"Inodes", json_text(stat.at("inodes"))},
      {"Segments", fmt::format("{}, holding {}", json_text(stat.at("segment_count")),
                               size_text(segment_bytes))},
      {"  live", share_text(stat.at("live_bytes"), segment_bytes)},
      {"  in empty segments", share_text(stat.at("empty_bytes"), segment_bytes)},
      {"  aligned to tracks", share_text(stat.at("aligned_bytes"), segment_bytes)},
      {"Rotation", stat.at("rpm").is_null() ? "none seen" : json_text(stat["rpm"]) + " rpm"},
      {"Journal", fmt::format("{}, {}", stat.at("journal_mode").get<std::string>(),
                              size_text(stat.at("journal_region_bytes")))},
  };
  if (const Json journal_device = stat.value("journal_device", Json()); !journal_device.is_null()) {
    rows.emplace_back("Journal device", journal_device);
  }
  add_skipping_rows(stat, rows);
  if (stat.at("mounted") == true) {
    add_commit_rows(stat, rows);
  }
  add_cache_rows(stat, rows);
  add_member_rows(stat, rows);
  return rows;
}

cli::Command stat_command() {
  return {
      .name = "stat",
      .purpose = "Show a volume's identity, space, alignment and commit latency",
      .operands = {"TARGET"},
      .options = {kJsonOption},
      .run = show_stat,
  };
}

cli::Command health_command() {
  return {
      .name = "health",
      .purpose = "Exit with 1 if the volume is damaged, degraded, or has turned read-only",
      .operands = {"TARGET"},
      .options = {kJsonOption,
                  {"clear-errors", "",
                   "first zero the error counts of the drive, or of all members"},
                  {"timeout", "TIME", "to wait for the daemon's answer (default: 30s)"},
                  {"watch", "", "print a line for each change, until Ctrl-C"},
                  {"interval", "TIME", "between looks (default: 10s)"},
                  {"hooks", "FOLDER", "run the programs there at each change"}},
      .run = show_health,
      .details =
          "It reports the damage met so far. lfsctl scrub looks for more.\nAny user may ask a "
          "mounted volume.",
  };
}

}  // namespace tracklfs::lfsctl
