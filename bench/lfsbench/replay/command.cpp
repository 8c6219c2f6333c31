#include <nlohmann/json.hpp>

#include <filesystem>
#include <fstream>

#include "base/printable.hpp"
#include "base/quantity.hpp"
#include "cleaner/policy.hpp"
#include "cli/progress_bar.hpp"
#include "control/cost.hpp"
#include "lfs/volume.hpp"
#include "lfsbench/commands.hpp"
#include "lfsbench/replay/player.hpp"

namespace tracklfs::bench {
namespace {

papers::TestbedOptions chosen_testbed(const cli::Arguments& arguments) {
  static constexpr uint64_t kVolumesPerCache = 64;
  papers::TestbedOptions options{.model = arguments.text("drive").value_or("x300+scaled"),
                                 .size_bytes = arguments.size("size").value_or(kGiB),
                                 .segment_bytes = arguments.size("segment-size"),
                                 .seed = arguments.number("seed").value_or(1)};
  options.cache_bytes = arguments.size("cache").value_or(
      std::clamp(options.size_bytes / kVolumesPerCache, lfs::kMinCacheBytes,
                 lfs::VolumeOptions{}.cache_bytes));
  maintenance::CleanerOptions& cleaner = options.cleaner;
  cleaner.policy = arguments.choice("policy", cleaner::policy_names()).value_or(cleaner.policy);
  cleaner.heads = static_cast<unsigned>(
      arguments.number("heads", 1, lfs::kMaxDataHeads).value_or(cleaner.heads));
  return options;
}

Trace load_trace(const std::string& path) {
  if (std::error_code error; std::filesystem::is_directory(path, error)) {
    fail(EISDIR, "{}: a directory, not a trace", path);
  }
  std::ifstream file(path, std::ios::binary);
  if (!file) {
    fail_errno("{}: cannot open the trace", path);
  }
  return parse_trace(file, path);
}

void print_replay_json(const papers::TestbedOptions& options, const PlayResult& result,
                       nlohmann::json json) {
  json.update({{"emulated", true},
               {"drive", options.model},
               {"volume_bytes", options.size_bytes},
               {"cache_bytes", options.cache_bytes},
               {"policy", options.cleaner.policy},
               {"heads", options.cleaner.heads},
               {"seed", options.seed},
               {"operations", result.operations},
               {"skipped_operations", result.skipped_operations},
               {"seconds", to_seconds(result.elapsed)},
               {"utilisation", result.utilisation}});
  fmt::print("{}\n", json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace));
}

void print_replay_text(const papers::TestbedOptions& options, const PlayResult& result,
                       const nlohmann::json& cost) {
  std::vector<std::pair<std::string, std::string>> rows{
      {"Drive", fmt::format("{} (emulated), {}", options.model, format_size(options.size_bytes))},
      {"Cache", format_size(options.cache_bytes)},
      {"Policy", fmt::format("{}, heads={}", options.cleaner.policy, options.cleaner.heads)},
      {"Operations", std::to_string(result.operations)},
      {"  on missing files", std::to_string(result.skipped_operations)},
      {"Virtual time", format_duration(result.elapsed)},
      {"Live at the end", fmt::format("{:.1f}%", 100 * result.utilisation)}};
  std::ranges::move(control::cost_rows(cost), std::back_inserter(rows));
  for (const auto& [name, value] : rows) {
    fmt::print("{:<22} {}\n", name, printable(value));
  }
}

int replay_trace(const cli::Arguments& arguments) {
  static constexpr uint64_t kMaxPasses = 1'000'000;
  const papers::TestbedOptions options = chosen_testbed(arguments);
  PlayOptions play{.fill = arguments.real("fill", 0, 100).value_or(0) / 100,
                   .passes = arguments.number("repeat", 1, kMaxPasses).value_or(1),
                   .warm_up = arguments.real("warm-up", 0, 99).value_or(0) / 100};
  const Trace trace = load_trace(arguments.operand(0));
  cli::ProgressBar bar("Replaying");
  play.progress = bar.callback();
  papers::Testbed testbed(options);
  const PlayResult result = play_trace(trace, testbed, play);
  bar.erase();
  const nlohmann::json cost =
      control::cost_json(result.cost, testbed.volume().superblock().revolution_nanoseconds > 0);
  arguments.has("json") ? print_replay_json(options, result, cost)
                        : print_replay_text(options, result, cost);
  return 0;
}

}  // namespace

cli::Command replay_command() {
  return {
      .name = "replay",
      .purpose = "Run a trace on the real file system in virtual time, and show its write cost",
      .operands = {"TRACE"},
      .options = {{"drive", "MODEL", "the emulated drive (default: x300+scaled)"},
                  {"size", "SIZE", "of the volume (default: 1G)"},
                  {"cache", "SIZE", "as when mounting (default: a 64th of the volume, up to 128M)"},
                  {"segment-size", "SIZE", "use fixed, unaligned segments instead of tracks"},
                  {"policy", "POLICY", "the cleaning policy (default: cost-benefit)"},
                  {"heads", "N", "log heads for data (default: 5)"},
                  {"fill", "PERCENT", "keep this much live, with idle data (default: 0)"},
                  {"repeat", "N", "run the trace this many times (default: 1)"},
                  {"warm-up", "PERCENT", "measure only after this much of the run (default: 0)"},
                  {"seed", "N", "the same seed gives the same output (default: 1)"},
                  {"json", "", "print the result as JSON"}},
      .run = replay_trace,
      .details =
          "TRACE is an iolog of fio, or has one operation a line, with its time in seconds:\n"
          "  0.25 write mail/inbox 8192 4096\n"
          "  0.26 fsync mail/inbox\n"
          "The others are read, truncate, trim, create, delete, rename, mkdir and rmdir.",
  };
}

}  // namespace tracklfs::bench
