#include "lfsdisk/qualify/file_systems.hpp"

#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>

#include "base/error.hpp"
#include "cli/interrupt.hpp"
#include "cli/process.hpp"
#include "cli/progress_bar.hpp"
#include "cli/scratch_folder.hpp"

namespace tracklfs::lfsdisk {
namespace {

constexpr std::array kQualifyingWorkloads{"append", "mail", "write", "read"};
// A disk streams about this share of lfsbench's large file in a second.
constexpr double kScalePerSecond = 0.1;

std::string obstacle_to_comparing(const std::string& device) {
  if (std::error_code unknown; !std::filesystem::is_block_file(device, unknown)) {
    return "ext4 and XFS need a block device";
  }
  if (geteuid() != 0) {
    return "mounting them needs root";
  }
  return cli::find_program("lfsbench") ? "" : "lfsbench is not installed";
}

// It is asked to stop rather than killed, so that it unmounts.
cli::ProcessResult run_to_the_end(const Words& words) {
  cli::Process process(words);
  for (bool asked = false; !process.ends_within(std::chrono::milliseconds(100));) {
    if (cli::interrupted() && !asked) {
      process.signal(SIGINT);
      asked = true;
    }
  }
  cli::fail_if_interrupted();
  return process.result();
}

}  // namespace

Findings compare_file_systems(const std::string& device, const geom::DiskProfile& profile,
                              Duration time) {
  Findings comparison{{"workloads", Findings::array()}, {"skipped", Findings::object()}};
  if (const std::string obstacle = obstacle_to_comparing(device); !obstacle.empty()) {
    comparison["skipped"]["file systems"] = obstacle;
    return comparison;
  }
  const cli::ScratchFolder scratch;
  geom::save_profile(profile, scratch / "profile");
  cli::ProgressBar bar("Comparing file systems");
  uint64_t done = 0;
  for (const char* workload : kQualifyingWorkloads) {
    bar.update(done++, kQualifyingWorkloads.size());
    const cli::ProcessResult run = run_to_the_end(
        {"lfsbench", "compare", "--json", "--erase", "--peers=lfs,ext4,xfs", "--rounds=1",
         "--ext4-size=16G", "--device=" + device, "--geometry=" + scratch / "profile",
         fmt::format("--workloads={}", workload),
         fmt::format("--time={:.0f}ms", to_milliseconds(time)),
         fmt::format("--scale={:.3f}", kScalePerSecond * to_seconds(time))});
    const Findings result = Findings::parse(run.output, nullptr, false);
    if (result.is_discarded()) {
      comparison["skipped"][workload] = run.errors.substr(0, run.errors.find_last_not_of('\n') + 1);
      continue;
    }
    comparison["workloads"].push_back(result.at("workloads").at(0));
    comparison["skipped"].update(result.at("skipped"));
  }
  return comparison;
}

}  // namespace tracklfs::lfsdisk
