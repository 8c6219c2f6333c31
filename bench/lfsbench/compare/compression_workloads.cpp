// Workloads whose data compresses.
#include <sys/statvfs.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "lfsbench/compare/bench_file.hpp"
#include "lfsbench/compare/workloads.hpp"

namespace tracklfs::bench {
namespace {

// The tree's files, joined in the order of their paths.
std::string joined_text(const std::string& tree, uint64_t most_bytes) {
  std::set<std::filesystem::path> paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(tree)) {
    if (entry.is_regular_file() && !entry.is_symlink()) {
      paths.insert(entry.path());
    }
  }
  std::string text;
  for (auto path = paths.begin(); path != paths.end() && text.size() < most_bytes; ++path) {
    const size_t start = text.size();
    text.resize(start + std::min(std::filesystem::file_size(*path), most_bytes - start));
    std::ifstream file(*path, std::ios::binary);
    file.read(&text[start], static_cast<std::streamsize>(text.size() - start));
    text.resize(start + file.gcount());
  }
  if (text.size() < kMiB) {
    fail(EINVAL, "{}: holds less than 1 MiB, so its text would only repeat itself", tree);
  }
  return text;
}

// Returns how long it took.
double write_text_file(const Trial& trial) {
  constexpr uint64_t kMostText = 128 * kMiB;
  const uint64_t size = bulk_bytes(trial);
  const std::string text = joined_text(trial.settings().tree, std::min(size, kMostText));
  const Stopwatch stopwatch;
  const BenchFile file(trial.at("text"));
  for (uint64_t offset = 0; offset < size; offset += text.size()) {
    file.write(offset, text_bytes(std::string_view(text).substr(0, size - offset)));
  }
  file.sync();
  return stopwatch.seconds();
}

Score write_text(const Trial& trial) {
  return {ratio(bulk_bytes(trial), kMiB) / write_text_file(trial)};
}

Score read_text_from_cold(Trial& trial) {
  write_text_file(trial);
  trial.remount();
  const Stopwatch stopwatch;
  BenchFile(trial.at("text"), O_RDONLY).read(0, bulk_bytes(trial));
  return {ratio(bulk_bytes(trial), kMiB) / stopwatch.seconds()};
}

struct UsedMebibytes {
  double of_device;
  double in_df;
};

// trackLFS's df adds slack for cleaning metadata, which holds nothing.
UsedMebibytes space_in_use(Trial& trial) {
  trial.remount();
  struct statvfs status{};
  if (statvfs(trial.root().c_str(), &status) != 0) {
    fail_errno("{}", trial.root());
  }
  const double in_df = ratio((status.f_blocks - status.f_bfree) * status.f_frsize, kMiB);
  if (!trial.peer().is_tracklfs()) {
    return {in_df, in_df};
  }
  const auto stat =
      nlohmann::json::parse(cli::run_checked({"lfsctl", "stat", "--json", trial.root()}));
  return {ratio(stat.at("live_bytes").get<uint64_t>(), kMiB), in_df};
}

Score space_of_copy(Trial& trial, const std::string& tree) {
  const UsedMebibytes before = space_in_use(trial);
  cli::run_checked({"cp", "-a", tree + "/.", trial.at("tree")});
  const UsedMebibytes after = space_in_use(trial);
  return {.value = after.of_device - before.of_device,
          .figures = {{"df_mib", "df, MiB", after.in_df - before.in_df}}};
}

}  // namespace

std::vector<CompareWorkload> compression_workloads() {
  return {
      {"write-text", "writing one large file of text, with fsync", "MiB/s", write_text,
       raw_streaming(device::IoRequest::Kind::kWrite)},
      {"read-text", "reading that file with cold caches", "MiB/s", read_text_from_cold,
       raw_streaming(device::IoRequest::Kind::kRead)},
      {"space", "what a copy of a source tree takes of the device", "MiB",
       [](Trial& trial) { return space_of_copy(trial, trial.settings().tree); }},
      {"space-programs", "the same for a tree of programs", "MiB",
       [](Trial& trial) { return space_of_copy(trial, trial.settings().programs); }},
  };
}

}  // namespace tracklfs::bench
