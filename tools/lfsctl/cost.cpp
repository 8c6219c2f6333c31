#include "control/cost.hpp"

#include "base/quantity.hpp"
#include "cleaner/write_cost.hpp"
#include "cli/interrupt.hpp"
#include "lfsctl/advice.hpp"
#include "lfsctl/commands.hpp"

namespace tracklfs::lfsctl {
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
    {"END-END", "end_to_end_cost"},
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

void watch_cost(Target& target, Duration interval, bool json) {
  if (!target.mount()) {
    fail(EINVAL, "{}: not mounted, so there is nothing to watch", target.name());
  }
  lfs::CostTotals earlier = control::cost_totals(target.call("cost"));
  TimePoint began = system_clock().now();
  cli::catch_interrupts();
  for (uint64_t row = 0; cli::sleep_interruptibly(began + interval); ++row) {
    const Json reading = target.call("cost");
    const lfs::CostTotals later = control::cost_totals(reading);
    const TimePoint now = system_clock().now();
    Json cost = control::cost_json(cleaner::cost_between(std::exchange(earlier, later), later),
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

Duration watch_interval(const cli::Arguments& arguments) {
  if (arguments.operands().size() == 1) {
    return 1s;
  }
  if (!arguments.has("watch")) {
    throw cli::UsageError("an INTERVAL goes with --watch");
  }
  Duration interval;
  try {
    interval = parse_duration(arguments.operand(1));
  } catch (const Error& error) {
    throw cli::UsageError(fmt::format("the INTERVAL comes after the TARGET, and {}", error.what()));
  }
  if (interval < kMinInterval) {
    throw cli::UsageError("the INTERVAL must be at least 10ms");
  }
  return interval;
}

Rows labelled_cost_rows(const Json& cost) {
  Rows rows = control::cost_rows(cost);
  if (cost.at("emulated") == true) {
    rows.emplace_back("Disk", "emulated");
  }
  std::ranges::copy(cost_advice(cost), std::back_inserter(rows));
  return rows;
}

int show_cost(const cli::Arguments& arguments) {
  const Duration interval = watch_interval(arguments);
  Target target(arguments.operand(0));
  if (!arguments.has("watch")) {
    print_result(arguments, target.call("cost"), labelled_cost_rows);
    return 0;
  }
  try {
    watch_cost(target, interval, arguments.has("json"));
  } catch (const Error&) {
    if (!cli::interrupted()) {
      throw;
    }
  }
  return 0;
}

}  // namespace

cli::Command cost_command() {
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

}  // namespace tracklfs::lfsctl
