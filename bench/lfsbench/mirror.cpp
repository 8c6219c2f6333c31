// A mirror against one of its drives: commits, and two readers at once.
#include <nlohmann/json.hpp>

#include <optional>

#include "lfsbench/commands.hpp"
#include "lfsbench/compare/bench_drive.hpp"
#include "lfsbench/compare/bench_file.hpp"
#include "lfsbench/compare/workloads.hpp"

namespace tracklfs::bench {
namespace {

constexpr size_t kMirrorReaders = 2;

struct MirrorRates {
  double commits = 0;     // a second
  double one_reader = 0;  // MiB a second
  double two_readers = 0;
};

class MirrorTrial {
 public:
  MirrorTrial(const CompareSettings& settings, std::string device, std::string folder)
      : settings_(settings), device_(std::move(device)), folder_(std::move(folder)) {}

  MirrorRates run() {
    remount();
    const double commits = time_commits();
    for (size_t reader = 0; reader < kMirrorReaders; ++reader) {
      write_bulk_file(file_of(reader), file_bytes());
    }
    const MirrorRates rates{commits, read_at_once(1), read_at_once(kMirrorReaders)};
    mounted_->unmount();
    return rates;
  }

 private:
  uint64_t file_bytes() const { return round_down(settings_.size_bytes / 4, kMiB); }
  std::string file_of(size_t reader) const { return fmt::format("{}/file{}", folder_, reader); }

  void remount() {
    if (mounted_) {
      mounted_->unmount();
    }
    mounted_.emplace(Words{"mount.lfs", device_, folder_, "-o", "foreground,noatime"}, folder_,
                     cli::Mounted::Kind::kDaemon);
  }

  double time_commits() const {
    AppendedLog log(folder_ + "/log", settings_.size_bytes / 4);
    const auto append = [&](uint64_t) { log.append_durably(); };
    repeat_operation(std::chrono::seconds(1), {}, append);  // the skip models settle
    return repeat_operation(settings_.time, {}, append).value;
  }

  double read_at_once(size_t readers) {
    remount();
    const Stopwatch stopwatch;
    run_on_threads(readers, [&](size_t reader) {
      BenchFile(file_of(reader), O_RDONLY).read(0, file_bytes());
    });
    return ratio(readers * file_bytes(), kMiB) / stopwatch.seconds();
  }

  const CompareSettings& settings_;
  std::string device_;
  std::string folder_;
  std::optional<cli::Mounted> mounted_;
};

nlohmann::ordered_json mirror_json(const MirrorRates& rates) {
  return {{"commits_per_second", rates.commits},
          {"one_reader_mib_per_second", rates.one_reader},
          {"two_readers_mib_per_second", rates.two_readers}};
}

int mirror_main(const cli::Arguments& arguments) {
  const CompareSettings settings{
      .model = arguments.text("model").value_or("x300"),
      .scratch = arguments.text("scratch").value_or(""),
      .size_bytes = arguments.size("size").value_or(kGiB),
      .time = arguments.duration("time").value_or(std::chrono::seconds(5)),
      .geometry = arguments.has("probe") ? "" : "none"};
  CompareSettings other = settings;
  other.model = arguments.text("second-model").value_or(settings.model);
  BenchDrive first(settings);
  BenchDrive second(other);
  const std::string folder = first.scratch().make_folder("mnt");

  cli::run_checked({"mklfs", "--quiet", "--force", first.path(), "--geometry", first.geometry()});
  const MirrorRates single = MirrorTrial(settings, first.path(), folder).run();
  const std::string members = first.path() + "," + second.path();
  cli::run_checked({"mklfs", "--quiet", "--force", "--mirror", members, "--geometry",
                    first.geometry() + "," + second.geometry()});
  const MirrorRates mirror = MirrorTrial(settings, members, folder).run();

  if (arguments.has("json")) {
    const nlohmann::ordered_json results{{"drives", {first.description(), second.description()}},
                                         {"one_drive", mirror_json(single)},
                                         {"mirror", mirror_json(mirror)}};
    fmt::print("{}\n", results.dump(2));
    return 0;
  }
  fmt::print("First member:  {}\nSecond member: {}\n\n{:<20}{:>12}{:>10}{:>8}\n",
             first.description(), second.description(), "", "First alone", "Mirror", "Ratio");
  for (const auto& [name, rate] : {std::pair{"Commits a second", &MirrorRates::commits},
                                   std::pair{"One reader, MiB/s", &MirrorRates::one_reader},
                                   std::pair{"Two readers, MiB/s", &MirrorRates::two_readers}}) {
    fmt::print("{:<20}{:>12.0f}{:>10.0f}{:>8.2f}\n", name, single.*rate, mirror.*rate,
               ratio(mirror.*rate, single.*rate));
  }
  return 0;
}

}  // namespace

cli::Command mirror_command() {
  return {.name = "mirror",
          .purpose = "Times commits and reads on a mirror of served drives, and on one alone.",
          .options = {{"model", "MODEL", "of the emulated drives (default x300)"},
                      {"second-model", "MODEL", "of the second, if it differs"},
                      {"size", "SIZE", "of each drive (default 1G)"},
                      {"time", "DURATION", "for which commits are timed (default 5s)"},
                      {"scratch", "DIR", "where their images go (default /dev/shm)"},
                      {"probe", "", "learn their tracks first, which takes minutes"},
                      {"json", "", "print JSON"}},
          .run = mirror_main};
}

}  // namespace tracklfs::bench
