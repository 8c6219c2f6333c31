// Workloads of many small files.
#include <filesystem>

#include "lfsbench/compare/bench_file.hpp"
#include "lfsbench/compare/workloads.hpp"
#include "lfsbench/postmark.hpp"

namespace tracklfs::bench {
namespace {

Duration scaled_postmark(const Trial& trial) {
  PostmarkOptions options;
  options.files = trial.settings().scaled(options.files);
  options.transactions = trial.settings().scaled(options.transactions);
  return run_postmark(trial.root(), options);
}

Score postmark_until_unmounted(Trial& trial) {
  const Stopwatch stopwatch;
  scaled_postmark(trial);
  trial.unmount();
  return {stopwatch.seconds()};
}

// The command that unpacks the tree, whose archive is made at the first call.
Words untar_command(const Trial& trial) {
  const std::string archive = trial.drive().scratch() / "tree.tar";
  if (!std::filesystem::exists(archive)) {
    cli::run_checked({"tar", "-cf", archive + ".new", "-C", trial.settings().tree, "."});
    std::filesystem::rename(archive + ".new", archive);
  }
  std::filesystem::create_directory(trial.at("tree"));
  return {"tar", "-xf", archive, "-C", trial.at("tree")};
}

Score untar_until_unmounted(Trial& trial) {
  const Words untar = untar_command(trial);
  const Stopwatch stopwatch;
  cli::run_checked(untar);
  trial.unmount();
  return {stopwatch.seconds()};
}

Score copy_until_unmounted(Trial& trial) {
  const std::string& tree = trial.settings().tree;
  cli::run_checked({"tar", "-cf", "/dev/zero", "-C", tree, "."});  // every peer finds it cached
  const Stopwatch stopwatch;
  cli::run_checked({"cp", "-a", "--", tree + "/.", trial.at("tree")});
  trial.unmount();
  return {stopwatch.seconds()};
}

Score tar_from_cold(Trial& trial) {
  cli::run_checked(untar_command(trial));
  trial.remount();
  const Stopwatch stopwatch;
  // Given /dev/null, tar would not read the files.
  cli::run_checked({"tar", "-cf", "/dev/zero", "-C", trial.at("tree"), "."});
  return {stopwatch.seconds()};
}

Score create_until_unmounted(Trial& trial) {
  constexpr Duration kMax = std::chrono::seconds(30);  // some peers take quadratic time
  const uint64_t wanted = trial.settings().scaled(100'000);
  std::filesystem::create_directory(trial.at("many"));
  const Stopwatch stopwatch;
  uint64_t created = 0;
  for (; created < wanted && stopwatch.within(kMax); ++created) {
    const BenchFile file(trial.at(fmt::format("many/file{}", created)),
                         O_WRONLY | O_CREAT | O_EXCL);
  }
  trial.unmount();
  return {ratio(created, stopwatch.seconds())};
}

}  // namespace

std::vector<CompareWorkload> small_file_workloads() {
  return {
      {.name = "postmark",
       .purpose = "PostMark",
       .unit = "s",
       .run = [](Trial& trial) { return Score{to_seconds(scaled_postmark(trial))}; },
       .needs = "postmark"},
      {.name = "postmark-sync",
       .purpose = "PostMark, until unmounted",
       .unit = "s",
       .run = postmark_until_unmounted,
       .needs = "postmark"},
      {"untar", "unpacking a source tree, until unmounted", "s", untar_until_unmounted},
      {"copy", "copying that tree with cp -a, until unmounted", "s", copy_until_unmounted},
      {"tar", "archiving that tree with cold caches", "s", tar_from_cold},
      {"create", "empty files in one directory, until unmounted", "files/s",
       create_until_unmounted},
  };
}

}  // namespace tracklfs::bench
