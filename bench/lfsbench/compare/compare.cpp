#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "base/log.hpp"
#include "cli/interrupt.hpp"
#include "cli/progress_bar.hpp"
#include "device/file_device.hpp"
#include "lfsbench/commands.hpp"
#include "lfsbench/compare/standings.hpp"

namespace tracklfs::bench {
namespace {

std::vector<CompareWorkload> all_compare_workloads() {
  std::vector<CompareWorkload> all;
  for (const auto& group :
       {commit_workloads(), busy_workloads(), pgbench_workloads(), small_file_workloads(),
        bulk_workloads(), compression_workloads(), snapshot_workloads()}) {
    all.insert(all.end(), group.begin(), group.end());
  }
  return all;
}

// Those that the option lists, or all if it is not given.
template <typename Named>
std::vector<Named> chosen_by(const cli::Arguments& arguments, const std::string& option,
                             const std::vector<Named>& all) {
  Words names;
  names.reserve(all.size());
  for (const Named& one : all) {
    names.push_back(one.name);
  }
  std::vector<Named> chosen;
  for (const std::string& name : arguments.has(option) ? arguments.list(option) : names) {
    const auto found = std::find(names.begin(), names.end(), name);
    if (found == names.end()) {
      throw cli::UsageError(
          fmt::format("--{}: '{}' is not one of {}", option, name, fmt::join(names, ", ")));
    }
    chosen.push_back(all[found - names.begin()]);
  }
  return chosen;
}

CompareSettings compare_settings(const cli::Arguments& arguments) {
  constexpr uint64_t kSmallestImage = 320 * kMiB;  // for XFS
  CompareSettings settings;
  settings.model = arguments.text("model").value_or("");
  settings.device = arguments.text("device").value_or("");
  settings.scratch = arguments.text("scratch").value_or("");
  settings.size_bytes = arguments.size("size").value_or(settings.size_bytes);
  settings.ext4_bytes = arguments.size("ext4-size").value_or(settings.ext4_bytes);
  settings.rounds = arguments.number("rounds", 1, 1000).value_or(settings.rounds);
  settings.time = arguments.duration("time").value_or(settings.time);
  settings.scale = arguments.real("scale", 0.001, 1000).value_or(settings.scale);
  settings.tree = arguments.text("tree").value_or(settings.tree);
  settings.programs = arguments.text("programs").value_or(settings.programs);
  settings.geometry = arguments.text("geometry").value_or("");
  settings.mount_options = arguments.text("mount-options").value_or("");
  if (std::min(settings.size_bytes, settings.ext4_bytes) < kSmallestImage) {
    throw cli::UsageError("--size and --ext4-size must be at least 320M");
  }
  if (settings.time < std::chrono::milliseconds(10)) {
    throw cli::UsageError("--time must be at least 10ms");
  }
  if (arguments.has("device") && (arguments.has("model") || arguments.has("size"))) {
    throw cli::UsageError("--model and --size are for scratch images, not for --device");
  }
  if (arguments.has("device") && !arguments.has("erase")) {
    throw cli::UsageError(
        fmt::format("everything on {} would be lost; add --erase if you mean it", settings.device));
  }
  return settings;
}

class Comparison {
 public:
  explicit Comparison(const cli::Arguments& arguments)
      : settings_(compare_settings(arguments)),
        peers_(chosen_by(arguments, "peers", all_peers())),
        workloads_(chosen_by(arguments, "workloads", all_compare_workloads())),
        as_json_(arguments.has("json")) {
    if (!arguments.has("peers")) {
      std::erase_if(peers_, [](const Peer& peer) { return !peer.by_default; });
    }
    if (arguments.has("device") && std::ranges::any_of(peers_, &Peer::has_journal_drive)) {
      throw cli::UsageError("lfs-journal needs a second scratch drive, so it cannot use --device");
    }
    std::erase_if(peers_, [&](const Peer& peer) { return skip(peer.name, peer.obstacle()); });
    std::erase_if(workloads_, [&](const CompareWorkload& workload) {
      const bool can_run = workload.needs.empty() || cli::find_program(workload.needs);
      return skip(workload.name, can_run ? "" : workload.needs + " is not installed");
    });
  }

  // Returns whether trackLFS completed everything.
  bool run() {
    if (geteuid() != 0) {
      fail(EPERM, "compare needs root, for loop devices and for mounting the peers");
    }
    if (peers_.empty() || workloads_.empty()) {
      fail(ENOENT, "nothing is left to compare");
    }
    BenchDrive drive(settings_);
    if (!as_json_) {
      fmt::print("On {}; rounds: {}\n", drive.description(), settings_.rounds);
    }
    auto results = nlohmann::ordered_json::array();
    for (const CompareWorkload& workload : workloads_) {
      const std::vector<Standing> standings = run_rounds(drive, workload);
      results.push_back(standings_json(workload, standings));
      if (!as_json_) {
        print_standings(workload, standings);
      }
    }
    if (as_json_) {
      const nlohmann::ordered_json json = {{"device", drive.description()},
                                           {"emulated", !settings_.model.empty()},
                                           {"skipped", skipped_},
                                           {"workloads", results}};
      fmt::print("{}\n", json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace));
    }
    return !tracklfs_failed_;
  }

 private:
  bool skip(const std::string& name, const std::string& reason) {
    if (!reason.empty()) {
      log(Severity::kWarning, "skipping {}: {}", name, reason);
      skipped_[name] = reason;
    }
    return !reason.empty();
  }

  // The peers take turns within each round, so that a slow spell falls on them all.
  std::vector<Standing> run_rounds(BenchDrive& drive, const CompareWorkload& workload) {
    cli::ProgressBar progress(workload.name);
    std::vector<Peer> peers = peers_;
    std::erase_if(
        peers, [&](const Peer& peer) { return workload.needs_snapshots && !peer.has_snapshots(); });
    std::vector<Standing> standings(peers.size());
    Standing raw{"raw"};
    for (uint64_t round = 0; round < settings_.rounds; ++round) {
      for (size_t index = 0; index < peers.size(); ++index) {
        progress.update(round * peers.size() + index, settings_.rounds * peers.size());
        standings[index].name = peers[index].name;
        if (standings[index].failure.empty()) {
          run_trial(drive, workload, peers[index], standings[index]);
        }
      }
      if (workload.raw_limit) {
        raw.values.push_back(
            workload.raw_limit(*device::open_file_device(drive.path()), settings_));
      }
    }
    if (workload.raw_limit) {
      standings.push_back(raw);
    }
    return standings;
  }

  void run_trial(BenchDrive& drive, const CompareWorkload& workload, const Peer& peer,
                 Standing& standing) {
    try {
      Trial trial(settings_, drive, peer);
      const Score score = workload.run(trial);
      trial.unmount();
      standing.values.push_back(score.value);
      standing.latencies.add(score.latencies);
      standing.figures.push_back(score.figures);
    } catch (const std::exception& error) {
      cli::fail_if_interrupted();
      standing = {.name = peer.name, .failure = error.what()};
      std::replace(standing.failure.begin(), standing.failure.end(), '\n', ' ');
      tracklfs_failed_ = tracklfs_failed_ || peer.is_tracklfs();
    }
  }

  CompareSettings settings_;
  std::vector<Peer> peers_;
  std::vector<CompareWorkload> workloads_;
  bool as_json_;
  std::map<std::string, std::string> skipped_;
  bool tracklfs_failed_ = false;
};

std::string compare_details() {
  std::string text = "Peers:";
  for (const Peer& peer : all_peers()) {
    text += " " + peer.name;
  }
  text += "\n\nWorkloads:\n";
  for (const CompareWorkload& workload : all_compare_workloads()) {
    text += fmt::format("  {:<16}{}\n", workload.name, workload.purpose);
  }
  return text;
}

}  // namespace

cli::Command compare_command() {
  return {
      .name = "compare",
      .purpose = "Runs the same workloads on trackLFS and its peers, on one device.",
      .options = {{"model", "MODEL", "serve this emulated drive (default: a plain loop device)"},
                  {"size", "SIZE", "of the scratch image (default 2G)"},
                  {"scratch", "DIR", "where to keep it (default /dev/shm if served, or /var/tmp)"},
                  {"device", "DEVICE", "use this block device instead; needs --erase"},
                  {"erase", "", "agree to lose everything on that device"},
                  {"ext4-size", "SIZE", "make ext4 no larger; it is slow to format a large drive"},
                  {"peers", "LIST",
                   "file systems (default: lfs and the others, with their default options)"},
                  {"workloads", "LIST", "workloads (default: all)"},
                  {"rounds", "N", "runs of each workload on each peer (default 3)"},
                  {"time", "DURATION", "of each timed run (default 5s)"},
                  {"scale", "FACTOR", "of the file counts and sizes (default 1)"},
                  {"tree", "DIR",
                   "for untar, copy, tar, space and the text (default /usr/include)"},
                  {"programs", "DIR", "for space-programs (default /usr/sbin)"},
                  {"geometry", "GEOMETRY", "for mklfs (default: probe once)"},
                  {"mount-options", "OPTIONS", "for mount.lfs"},
                  {"json", "", "print JSON"}},
      .run =
          [](const cli::Arguments& arguments) {
            cli::catch_interrupts();
            return Comparison(arguments).run() ? 0 : 1;
          },
      .details = compare_details()};
}

}  // namespace tracklfs::bench
