// How fast a mirror's member is rebuilt and replaced, against the drives' streaming rate.
#include <nlohmann/json.hpp>

#include <algorithm>

#include "device/file_device.hpp"
#include "lfsbench/commands.hpp"
#include "lfsbench/compare/bench_drive.hpp"
#include "lfsbench/compare/raw_limits.hpp"
#include "lfsbench/timing.hpp"

namespace tracklfs::bench {
namespace {

constexpr double kFilledShare = 0.7;

// In MiB a second, over the part of the drive that the copy will cover.
double slower_streaming_rate(const BenchDrive& source, const BenchDrive& target, uint64_t bytes) {
  return std::min(
      raw_stream(*device::open_file_device(source.path()), device::IoRequest::Kind::kRead, bytes),
      raw_stream(*device::open_file_device(target.path()), device::IoRequest::Kind::kWrite, bytes));
}

void fill_mirror(const BenchDrive& first, const std::string& members, uint64_t bytes) {
  const std::string folder = first.scratch().make_folder("mnt");
  cli::Mounted mount({"mount.lfs", members, folder, "-o", "foreground"}, folder,
                     cli::Mounted::Kind::kDaemon);
  cli::run_checked({"dd", "if=/dev/zero", "of=" + folder + "/file", "bs=1M",
                    fmt::format("count={}", bytes / kMiB)});
  mount.unmount();
}

// The whole command is timed, its labels and its last flush included.
nlohmann::ordered_json time_copy(Words command, const std::string& geometry, double streaming) {
  command.insert(command.end(), {"--geometry", geometry, "--force", "--json"});
  const Stopwatch stopwatch;
  const uint64_t written = nlohmann::json::parse(cli::run_checked(command)).at("written_bytes");
  const double rate = ratio(written, kMiB) / stopwatch.seconds();
  return {{"mib_per_second", rate},
          {"streaming_mib_per_second", streaming},
          {"share_of_streaming", rate / streaming}};
}

int rebuild_main(const cli::Arguments& arguments) {
  const CompareSettings settings{.model = arguments.text("model").value_or("x300"),
                                 .scratch = arguments.text("scratch").value_or(""),
                                 .size_bytes = arguments.size("size").value_or(kGiB),
                                 .geometry = arguments.has("probe") ? "" : "none"};
  const auto bytes = static_cast<uint64_t>(kFilledShare * static_cast<double>(settings.size_bytes));
  BenchDrive first(settings);
  BenchDrive second(settings);
  BenchDrive third(settings);
  const double rebuild_limit = slower_streaming_rate(first, third, bytes);
  const double replace_limit = slower_streaming_rate(third, second, bytes);
  const std::string members = first.path() + "," + second.path();
  cli::run_checked({"mklfs", "--quiet", "--force", "--mirror", members, "--geometry",
                    first.geometry() + "," + second.geometry()});
  fill_mirror(first, members, bytes);

  // The second drive stands for one that has died, and then for a new one.
  cli::run_checked({"mklfs", "--quiet", "--force", "--geometry", "none", second.path()});
  nlohmann::ordered_json results{{"drive", first.description()}};
  results["rebuild"] = time_copy({"lfsctl", "rebuild", first.path(), "--onto", third.path()},
                                 third.geometry(), rebuild_limit);
  results["replace"] = time_copy({"lfsctl", "replace", first.path() + "," + third.path(),
                                  third.path(), "--with", second.path()},
                                 second.geometry(), replace_limit);
  if (arguments.has("json")) {
    fmt::print("{}\n", results.dump(2));
    return 0;
  }
  fmt::print("A mirror, each member on {}\n", first.description());
  for (const char* work : {"rebuild", "replace"}) {
    const nlohmann::ordered_json& result = results[work];
    fmt::print("{}: {:.0f} MiB/s, {:.0f}% of the slower drive's {:.0f} MiB/s\n", work,
               result["mib_per_second"].get<double>(),
               100 * result["share_of_streaming"].get<double>(),
               result["streaming_mib_per_second"].get<double>());
  }
  return 0;
}

}  // namespace

cli::Command rebuild_command() {
  return {.name = "rebuild",
          .purpose = "Times rebuilding and replacing a mirror's member, on served drives.",
          .options = {{"model", "MODEL", "of the emulated drives (default x300)"},
                      {"size", "SIZE", "of each of the three (default 1G)"},
                      {"scratch", "DIR", "where their images go (default /dev/shm)"},
                      {"probe", "", "learn their tracks first, which takes minutes"},
                      {"json", "", "print JSON"}},
          .run = rebuild_main};
}

}  // namespace tracklfs::bench
