#include "lfsctl/monitoring.hpp"

#include <fmt/chrono.h>

#include <filesystem>

#include "control/socket/status_server.hpp"

namespace tracklfs::lfsctl {
namespace {

// The problems that have cost redundancy or may soon, but no data.
uint64_t risks_in(const Json& health) {
  return health.value("failing_members", uint64_t{0}) + (health.at("degraded") == true ? 1 : 0) +
         (health.value("journal_device_failed", false) ? 1 : 0) +
         (health.value("bad_copies", 0) > 0 ? 1 : 0);
}

std::string_view status_after(const Error& error, const std::string& name) {
  const std::optional<device::MountEntry> mount = device::mount_at(name);
  if (error.code() == EPERM || error.code() == EACCES) {
    return "no_permission";
  }
  if (error.code() == EUCLEAN || error.code() == EIO) {
    return "damaged";
  }
  if (std::error_code unknown; !(mount && mount->is_tracklfs()) && !mount_holding(name) &&
                               std::filesystem::is_directory(name, unknown)) {
    return "not_mounted";
  }
  return error.code() == ENOTCONN ? "daemon_dead" : "unknown";
}

std::string scrub_date(const Json& seconds) {
  // What damage has put there must not make the command fail.
  static constexpr int64_t kYear9999 = 253'370'764'800;
  return fmt::format("{:%F %R} UTC",
                     fmt::gmtime(std::clamp<int64_t>(seconds.get<int64_t>(), 0, kYear9999)));
}

}  // namespace

Duration status_timeout(const cli::Arguments& arguments) {
  const Duration timeout = arguments.duration("timeout").value_or(kDefaultStatusTimeout);
  if (timeout < std::chrono::milliseconds(100) || timeout > std::chrono::hours(1)) {
    throw cli::UsageError("the timeout must be from 100ms to an hour");
  }
  return timeout;
}

Json read_status(const std::string& name, const std::vector<std::string>& commands,
                 Duration timeout) {
  try {
    Target target(name);
    Json status;
    for (const std::string& command : commands) {
      status[command] = target.call_within(timeout, command);
    }
    return status;
  } catch (const Error& error) {
    const auto mount = error.code() == EPERM ? mount_named(name) : std::nullopt;
    if (!mount) {
      throw;
    }
    return control::read_public_status(*mount, timeout);
  }
}

Json with_status(Json health) {
  if (health.at("healthy") == true) {
    health["status"] = "healthy";
  } else if (health.at("failed") == true) {
    health["status"] = "failed";
  } else {
    health["status"] = health.at("problems").size() > risks_in(health) ? "damaged" : "degraded";
  }
  return health;
}

Json health_after(const Error& error, const std::string& name) {
  return {{"healthy", false},
          {"status", status_after(error, name)},
          {"problems", Json::array({error.what()})}};
}

Rows scrub_history_rows(const Json& status) {
  if (!status.contains("last_scrub")) {
    return {};  // an older daemon
  }
  Rows rows{{"Last scrub", "never"}};
  if (const Json& last = status["last_scrub"]; !last.is_null()) {
    rows[0].second = fmt::format(
        "{}: {} checked, {} blocks repaired, {}", scrub_date(last.at("finished_seconds")),
        size_text(last.at("checked_bytes")), json_text(last.at("repaired_blocks")),
        last.at("findings") == 0 ? "no damage" : "damage found");
  }
  if (const Json& begun = status.at("unfinished_scrub"); !begun.is_null()) {
    rows.emplace_back("Unfinished scrub",
                      fmt::format("{} checked by {}", size_text(begun.at("checked_bytes")),
                                  scrub_date(begun.at("saved_seconds"))));
  }
  return rows;
}

std::optional<int64_t> seconds_since_scrub(const Json& status) {
  const Json last = status.value("last_scrub", Json());
  if (last.is_null()) {
    return std::nullopt;
  }
  return system_clock().calendar().seconds -
         std::max<int64_t>(last.at("finished_seconds").get<int64_t>(), 0);
}

}  // namespace tracklfs::lfsctl
