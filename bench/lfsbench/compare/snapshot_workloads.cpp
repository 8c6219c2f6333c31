// Workloads that take and send snapshots.
#include <filesystem>
#include <fstream>

#include "base/random.hpp"
#include "lfsbench/compare/bench_file.hpp"
#include "lfsbench/compare/neighbour.hpp"
#include "lfsbench/compare/raw_limits.hpp"
#include "lfsbench/compare/workloads.hpp"

namespace tracklfs::bench {
namespace {

std::string snapshot_path(const Trial& trial, const std::string& name) {
  return trial.at(".snapshots/" + name);
}

void take_snapshot(const Trial& trial, const std::string& name) {
  if (trial.peer().is_tracklfs()) {
    cli::run_checked({"lfsctl", "snapshot", "create", trial.root(), name});
  } else {
    std::filesystem::create_directory(snapshot_path(trial, ""));
    cli::run_checked(
        {"btrfs", "subvolume", "snapshot", "-r", trial.root(), snapshot_path(trial, name)});
  }
}

// Through a pipe. Returns the stream's length. `since` is empty for a full stream.
uint64_t send_snapshot(const Trial& trial, const std::string& name, const std::string& since) {
  const bool ours = trial.peer().is_tracklfs();
  Words send = ours ? Words{"lfsctl", "send", trial.root(), name}
                    : Words{"btrfs", "send", "-q", snapshot_path(trial, name)};
  if (!since.empty()) {
    send.insert(send.end(), {ours ? "--since" : "-p", ours ? since : snapshot_path(trial, since)});
  }
  send.front() = cli::find_program(send.front()).value_or(send.front());
  send.insert(send.begin(), {"bash", "-o", "pipefail", "-c", R"("$@" | wc -c)", "send"});
  return std::stoull(cli::run_checked(send));
}

uint64_t reads_of_device(const Trial& trial) {
  const std::string name = std::filesystem::canonical(trial.drive().path()).filename();
  uint64_t reads = 0;
  if (!(std::ifstream("/sys/class/block/" + name + "/stat") >> reads)) {
    fail(EIO, "{}: the kernel gives no count of its reads", trial.drive().path());
  }
  return reads;
}

Score snapshot_beside_commits(const Trial& trial) {
  constexpr Duration kLongestPause = std::chrono::milliseconds(200);
  fill_near_half(trial);
  AppendedLog log(trial.at("log"), trial.drive().size_bytes() / 8);
  const auto take_some = [&](const char* stem) {
    return repeat_operation(trial.settings().time, kLongestPause, [&](uint64_t number) {
      take_snapshot(trial, fmt::format("{}{}", stem, number));
    });
  };
  log.append_durably();
  Score score = take_some("idle");
  score.value = score.latencies.milliseconds_at(0.5);

  LatencySamples commits;
  Neighbour committer(1, [&](const Neighbour& self, size_t) {
    do {
      const Stopwatch one;
      log.append_durably();
      commits.add(one.elapsed());
    } while (self.goes_on());
  });
  const LatencySamples busy = take_some("busy").latencies;
  committer.stop();
  score.figures = {{"beside_commits_ms", "busy, ms", busy.milliseconds_at(0.5)},
                   {"commit_p99_ms", "commit p99", commits.milliseconds_at(0.99)},
                   {"commit_max_ms", "commit max", commits.milliseconds_at(1)}};
  return score;
}

Score overwrite_shared_blocks(const Trial& trial) {
  const uint64_t size = neighbour_bytes(trial);
  write_bulk_file(trial.at("table"), size);
  const BenchFile table(trial.at("table"));
  Random random(1);
  const auto commit = [&](uint64_t) {
    table.write(round_down(random.below(size), kBlockBytes), kBlockBytes);
    table.sync_data();
  };
  const double without = repeat_operation(trial.settings().time, {}, commit).value;
  for (uint64_t number = 0; number < trial.settings().scaled(10); ++number) {
    commit(number);
    take_snapshot(trial, std::to_string(number));
  }
  Score score = repeat_operation(trial.settings().time, {}, commit);
  score.figures = {{"without_snapshots", "without", without},
                   {"kept_percent", "kept, %", 100 * score.value / without}};
  return score;
}

Score mount_many_snapshots(Trial& trial) {
  const auto time_mount = [&] {
    trial.unmount();
    const Stopwatch stopwatch;
    trial.remount();
    return 1000 * stopwatch.seconds();
  };
  const double without = time_mount();
  for (uint64_t number = 0; number < std::min<uint64_t>(trial.settings().scaled(1000), 4000);
       ++number) {
    BenchFile(trial.at("file")).write(0, kBlockBytes);
    take_snapshot(trial, std::to_string(number));
  }
  return {.value = time_mount(), .figures = {{"without_snapshots", "without", without}}};
}

uint64_t sent_file_bytes(const CompareSettings& settings, uint64_t device_bytes) {
  return round_up(std::min(settings.scaled(kGiB), device_bytes / 2), kMiB);
}

Score send_from_cold(Trial& trial) {
  const uint64_t bytes = sent_file_bytes(trial.settings(), trial.drive().size_bytes());
  write_bulk_file(trial.at("bulk"), bytes);
  take_snapshot(trial, "all");
  trial.remount();
  const Stopwatch stopwatch;
  send_snapshot(trial, "all", "");
  return {ratio(bytes, kMiB) / stopwatch.seconds()};
}

Score send_one_changed_block(Trial& trial) {
  constexpr uint64_t kFilesInAFolder = 1000;
  const auto path_of = [&](uint64_t file) {
    return trial.at(fmt::format("{}/file{}", file / kFilesInAFolder, file));
  };
  const uint64_t files = trial.settings().scaled(100'000);
  for (uint64_t file = 0; file < files; ++file) {
    if (file % kFilesInAFolder == 0) {
      std::filesystem::create_directory(trial.at(std::to_string(file / kFilesInAFolder)));
    }
    const BenchFile empty(path_of(file), O_WRONLY | O_CREAT | O_EXCL);
  }
  write_bulk_file(path_of(files / 3), 8 * kMiB);
  take_snapshot(trial, "old");
  BenchFile(path_of(files / 3)).write(5 * kMiB, kBlockBytes);
  take_snapshot(trial, "new");
  trial.remount();

  const uint64_t reads_before = reads_of_device(trial);
  const Stopwatch stopwatch;
  const uint64_t bytes = send_snapshot(trial, "new", "old");
  return {
      .value = 1000 * stopwatch.seconds(),
      .figures = {{"stream_bytes", "bytes", static_cast<double>(bytes)},
                  {"reads", "reads", static_cast<double>(reads_of_device(trial) - reads_before)}}};
}

}  // namespace

std::vector<CompareWorkload> snapshot_workloads() {
  std::vector<CompareWorkload> all{
      {.name = "snapshot",
       .purpose = "taking a snapshot of a half-full volume",
       .unit = "ms",
       .run = snapshot_beside_commits,
       .legend = "  busy: the same beside 4 KiB appends with fdatasync, whose times in ms follow"},
      {"snapshot-commit", "4 KiB overwrites with fdatasync, under 10 snapshots", "commits/s",
       overwrite_shared_blocks},
      {"snapshot-mount", "mounting with 1,000 snapshots", "ms", mount_many_snapshots},
      {"send", "a full stream of one large file, with cold caches", "MiB/s", send_from_cold,
       [](device::BlockDevice& device, const CompareSettings& settings) {
         return raw_stream(device, device::IoRequest::Kind::kRead,
                           sent_file_bytes(settings, device.info().size_bytes));
       }},
      {"send-change", "the stream of one changed block among 100,000 files", "ms",
       send_one_changed_block},
  };
  for (CompareWorkload& workload : all) {
    workload.needs_snapshots = true;
  }
  return all;
}

}  // namespace tracklfs::bench
