#include "control/cost.hpp"

#include "base/quantity.hpp"
#include "cleaner/write_cost.hpp"
#include "cli/interrupt.hpp"
#include "lfsctl/commands.hpp"

namespace lfs {
namespace {

using namespace std::chrono_literals;

constexpr Duration kMinInterval = 10ms;
constexpr uint64_t kRowsPerHeading = 24;

constexpr auto kWatchedSizes = std::to_array<std::pair<const char*, const char*>>({
    {"USER", "user_bytes"},
    {"DATA", "data_bytes"},
    {"METADATA", "metadata_bytes"},
    {"JOURNAL", "journal_bytes"},
    {"PADDING", "padding_bytes"},
    {"CLEAN-READ", "cleaner_read_bytes"},
    {"CLEAN-WRITE", "cleaner_written_bytes"},
});
constexpr auto kWatchedFactors = std::to_array<std::pair<const char*, const char*>>({
    {"COST", "write_cost"},
    {"INEFF", "transfer_inefficiency"},
    {"OVERALL", "overall_write_cost"},
});

void print_watch_heading() {
  for (const auto& [heading, key] : kWatchedSizes) {
    fmt::print("{:>12}", heading);
  }
  for (const auto& [heading, key] : kWatchedFactors) {
    fmt::print("{:>8}", heading);
  }
  fmt::print("\n");
}

void print_watch_row(const Json& cost) {
  for (const auto& [heading, key] : kWatchedSizes) {
    fmt::print("{:>12}", size_text(cost.at(key)));
  }
  for (const auto& [heading, key] : kWatchedFactors) {
    const double factor = cost.at(key);
    fmt::print(" {:>7}", factor == 0 ? "-" : fmt::format("{:.2f}", factor));
  }
  fmt::print("\n");
}

// False after Ctrl-C.
bool sleep_interruptibly(TimePoint deadline) {
  Clock& clock = system_clock();
  while (!interrupted() && clock.now() < deadline) {
    clock.sleep_until(std::min(deadline, clock.now() + 100ms));
  }
  return !interrupted();
}

void watch_cost(Target& target, Duration interval, bool json) {
  if (!target.mount()) {
    fail(EINVAL, "{}: not mounted, so there is nothing to watch", target.name());
  }
  CostTotals earlier = cost_totals(target.call("cost"));
  TimePoint began = system_clock().now();
  catch_interrupts();
  for (uint64_t row = 0; sleep_interruptibly(began + interval); ++row) {
    const Json reading = target.call("cost");
    const CostTotals later = cost_totals(reading);
    const TimePoint now = system_clock().now();
    Json cost = cost_json(cost_between(std::exchange(earlier, later), later),
                          reading.value("rotating", true));
    cost["seconds"] = to_seconds(now - std::exchange(began, now));
    if (json) {
      fmt::print("{}\n", json_text(cost));
    } else {
      if (row % kRowsPerHeading == 0) {
        print_watch_heading();
      }
      print_watch_row(cost);
    }
    flush_output();
  }
}

Duration watch_interval(const Arguments& arguments) {
  if (arguments.operands().size() == 1) {
    return 1s;
  }
  if (!arguments.has("watch")) {
    throw UsageError("an INTERVAL goes with --watch");
  }
  Duration interval;
  try {
    interval = parse_duration(arguments.operand(1));
  } catch (const Error& error) {
    throw UsageError(fmt::format("the INTERVAL comes after the TARGET, and {}", error.what()));
  }
  if (interval < kMinInterval) {
    throw UsageError("the INTERVAL must be at least 10ms");
  }
  return interval;
}

Rows labelled_cost_rows(const Json& cost) {
  Rows rows = cost_rows(cost);
  if (cost.at("emulated") == true) {
    rows.emplace_back("Disk", "emulated");
  }
  return rows;
}

int show_cost(const Arguments& arguments) {
  const Duration interval = watch_interval(arguments);
  Target target(arguments.operand(0));
  if (!arguments.has("watch")) {
    print_result(arguments, target.call("cost"), labelled_cost_rows);
    return 0;
  }
  try {
    watch_cost(target, interval, arguments.has("json"));
  } catch (const Error&) {
    if (!interrupted()) {
      throw;
    }
  }
  return 0;
}

}  // namespace

Command cost_command() {
  return {
      .name = "cost",
      .purpose = "Show the write cost, and where every written byte went",
      .operands = {"TARGET", "[INTERVAL]"},
      .options = {{"watch", "", "show a line for each INTERVAL (default: 1s), until Ctrl-C"},
                  kJsonOption},
      .run = show_cost,
      .details = "Without --watch, the figures are totals since mklfs.",
  };
}

}  // namespace lfs
