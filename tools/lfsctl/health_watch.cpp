// lfsctl health --watch. It runs apart from the daemon, so that it can tell of that one's death.
#include <fmt/ranges.h>
#include <unistd.h>

#include <cctype>
#include <filesystem>
#include <set>

#include "base/log.hpp"
#include "base/printable.hpp"
#include "cli/interrupt.hpp"
#include "cli/process.hpp"
#include "lfsctl/monitoring.hpp"

namespace tracklfs::lfsctl {
namespace {

constexpr Duration kDefaultHealthInterval = std::chrono::seconds(10);
constexpr Duration kMinHealthInterval = std::chrono::milliseconds(10);
constexpr Duration kHookTimeout = std::chrono::minutes(1);

Json health_now(const std::string& name, Duration timeout) {
  try {
    return with_status(read_status(name, {"health"}, timeout).at("health"));
  } catch (const Error& error) {
    return health_after(error, name);
  }
}

// A count that grows is no news: a dying drive would run the hooks at every look.
std::string gist_of(const Json& health) {
  std::string gist = health.at("status");
  if (health.contains("failed")) {
    gist += json_text(health.at("problems"));
  }
  std::erase_if(gist, [](unsigned char letter) { return std::isdigit(letter) != 0; });
  return gist;
}

std::set<std::string> hooks_in(const std::string& folder) {
  std::set<std::string> hooks;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with('.') && !name.ends_with('~') && !entry.is_directory() &&
        access(entry.path().c_str(), X_OK) == 0) {
      hooks.insert(std::filesystem::absolute(entry.path()));
    }
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    log(Severity::kError, "{}: cannot list the hooks: {}", folder, error.message());
  }
  return hooks;
}

// A problem may quote a file's name, whose owner must not add lines to a hook's mail or command.
std::string hook_input(Json health) {
  for (Json& problem : health.at("problems")) {
    problem = printable(problem.get<std::string>());
  }
  return json_text(health) + "\n";
}

// One that fails or hangs keeps neither the others nor the watch from going on.
void run_hooks(const std::string& folder, const std::string& name, const Json& health) {
  for (const std::string& hook : hooks_in(folder)) {
    try {
      const cli::ProcessResult result =
          cli::Process({hook, name, health.at("status").get<std::string>()}, hook_input(health))
              .wait(kHookTimeout);
      if (result.status != 0) {
        log(Severity::kError, "{}: exited with {}: {}", hook, result.status, result.errors);
      }
    } catch (const Error& error) {
      log_message(Severity::kError, error.what());
    }
  }
}

void print_change(const std::string& name, const Json& health, bool json) {
  if (json) {
    fmt::print("{}\n", json_text(health));
  } else {
    const std::vector<std::string> problems = health.at("problems");
    fmt::print("{}\n",
               printable(fmt::format("{}: {}{}{}", name, health.at("status").get<std::string>(),
                                     problems.empty() ? "" : ": ", fmt::join(problems, "; "))));
  }
  flush_output();
}

}  // namespace

void watch_health(const cli::Arguments& arguments) {
  const std::string& name = arguments.operand(0);
  const Duration interval = arguments.duration("interval").value_or(kDefaultHealthInterval);
  if (interval < kMinHealthInterval) {
    throw cli::UsageError("the interval must be at least 10ms");
  }
  const Duration timeout = status_timeout(arguments);
  // Looking at an unmounted device would keep it from being mounted.
  if (std::error_code error;
      !device::mount_at(name) && !std::filesystem::is_directory(name, error)) {
    fail(ENOTDIR, "{}: is no directory; give the mount point to watch", name);
  }
  cli::catch_interrupts();
  std::optional<std::string> known;
  do {
    const Json health = health_now(name, timeout);
    if (const std::string gist = gist_of(health); gist != known && !cli::interrupted()) {
      print_change(name, health, arguments.has("json"));
      if (arguments.has("hooks") && (known || health.at("healthy") == false)) {
        run_hooks(*arguments.text("hooks"), name, health);
      }
      known = gist;
    }
  } while (cli::sleep_interruptibly(system_clock().now() + interval));
}

}  // namespace tracklfs::lfsctl
