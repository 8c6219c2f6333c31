// Prometheus's text format.
#include <boost/algorithm/string/replace.hpp>

#include <limits>
#include <tuple>

#include "lfsctl/commands.hpp"
#include "lfsctl/monitoring.hpp"

namespace tracklfs::lfsctl {
namespace {

using Labels = std::vector<std::pair<std::string, std::string>>;

// A figure that one of the daemon's results holds as it is.
struct PlainMetric {
  const char* name;
  const char* place;  // a JSON pointer into the result of read_status()
  const char* help;
};

constexpr auto kPlainMetrics = std::to_array<PlainMetric>({
    {"healthy", "/health/healthy", "1 if lfsctl health finds no problem."},
    {"failed", "/health/failed", "1 if an error has made the volume read-only."},
    {"degraded", "/health/degraded", "1 if an array or a mirror lacks a member."},
    {"damaged_blocks", "/health/damaged_blocks",
     "Blocks found damaged since the last clean scrub."},
    {"mounted", "/stat/mounted", "1 if the volume is mounted."},
    {"read_only", "/stat/read_only", "1 if it is mounted, and cannot be written."},
    {"size_bytes", "/stat/total_bytes", "Space for files, as df shows it."},
    {"available_bytes", "/stat/available_bytes", "The part of that which is free."},
    {"inodes", "/stat/inodes", "Inodes in use."},
    {"snapshots", "/stat/snapshot_count", "Snapshots that are kept."},
    {"snapshot_bytes", "/stat/snapshot_bytes", "Space that only snapshots need."},
    {"data_bytes", "/stat/data_bytes", "What the live files' data would take uncompressed."},
    {"compression_saved_bytes", "/stat/compression_saved_bytes", "Space that compression saves."},
    {"aligned_ratio", "/stat/aligned_share", "The share of the segments that are whole tracks."},
    {"cache_bytes", "/stat/cache_bytes", "The cache's size, given or chosen."},
    {"cache_used_bytes", "/stat/cache_used_bytes", "The part of that which holds blocks."},
    {"idle_cache_bytes", "/stat/idle_cache_bytes", "Idle memory that clean metadata may use."},
    {"idle_cache_used_bytes", "/stat/idle_cache_used_bytes", "The part of that which it has."},
    {"read_ahead_bytes", "/stat/read_ahead_bytes", "Memory that read-ahead may use."},
    {"missed_revolutions_total", "/stat/missed_revolutions",
     "Commits since the mount that missed their place by a revolution."},
    {"program_written_bytes_total", "/cost/user_bytes", "What programs have written since mklfs."},
    {"cleaner_read_bytes_total", "/cost/cleaner_read_bytes",
     "What the cleaner has read since mklfs."},
    {"write_cost_ratio", "/cost/write_cost",
     "Bytes written, and read by the cleaner, for each byte of new data since mklfs."},
    {"scrub_findings", "/stat/last_scrub/findings", "Problems that the last scrub left."},
    {"scrub_repaired_blocks", "/stat/last_scrub/repaired_blocks",
     "Blocks that the last scrub repaired."},
    {"scrub_checked_bytes", "/stat/last_scrub/checked_bytes", "What the last scrub checked."},
});

constexpr std::array kLatencyBoundsMs{0.25, 0.5,  1.0,  2.0,   4.0,  8.0,
                                      16.0, 32.0, 64.0, 128.0, 512.0};

// The samples of one volume. Those of one name are added one after another.
class Exposition {
 public:
  explicit Exposition(std::string volume) : volume_(std::move(volume)) {}

  // A name that ends in _total is a counter's.
  void declare(const std::string& name, std::string_view help, std::string_view type = "") {
    if (type.empty()) {
      type = name.ends_with("_total") ? "counter" : "gauge";
    }
    text_ += fmt::format("# HELP tracklfs_{0} {1}\n# TYPE tracklfs_{0} {2}\n", name, help, type);
  }

  void sample(const std::string& name, const Json& value, Labels labels = {}) {
    labels.emplace(labels.begin(), "volume", volume_);
    const Json number = value.is_boolean() ? Json(value == true ? 1 : 0) : value;
    Json entry{{"name", "tracklfs_" + name}, {"value", number}};
    std::string list;
    for (const auto& [label, text] : labels) {
      list += fmt::format("{}{}=\"{}\"", list.empty() ? "" : ",", label, escaped(text));
      entry["labels"][label] = text;
    }
    text_ += fmt::format("tracklfs_{}{{{}}} {}\n", name, list, json_text(number));
    samples_.push_back(std::move(entry));
  }

  void add(const std::string& name, std::string_view help, const Json& value, Labels labels = {}) {
    declare(name, help);
    sample(name, value, std::move(labels));
  }

  void print(bool json) const {
    fmt::print("{}", json ? json_text({{"metrics", samples_}}) + "\n" : text_);
  }

 private:
  static std::string escaped(const std::string& text) {
    return boost::replace_all_copy(boost::replace_all_copy(printable(text), "\\", "\\\\"), "\"",
                                   "\\\"");
  }

  std::string volume_;
  std::string text_;
  Json samples_ = Json::array();
};

// The daemon's buckets are 9% wide. One that straddles a bound counts above it.
void add_latency_metrics(const Json& buckets, Exposition& out) {
  const auto commits_within = [&](double limit_ms) {
    uint64_t commits = 0;
    for (const Json& bucket : buckets) {
      commits += bucket.at("below_ms") <= limit_ms ? bucket.at("commits").get<uint64_t>() : 0;
    }
    return commits;
  };
  out.declare("commit_duration_seconds", "The journal's commits since the mount.", "histogram");
  for (const double bound : kLatencyBoundsMs) {
    out.sample("commit_duration_seconds_bucket", commits_within(bound),
               {{"le", fmt::format("{}", bound / 1000)}});
  }
  const uint64_t all = commits_within(std::numeric_limits<double>::max());
  out.sample("commit_duration_seconds_bucket", all, {{"le", "+Inf"}});
  out.sample("commit_duration_seconds_count", all);
}

void add_written_metrics(const Json& cost, Exposition& out) {
  out.declare("device_written_bytes_total", "What has been written to the device since mklfs.");
  for (const auto& [kind, key] : {std::pair{"data", "data_bytes"},
                                  {"metadata", "metadata_bytes"},
                                  {"journal", "journal_bytes"},
                                  {"padding", "padding_bytes"},
                                  {"cleaner", "cleaner_written_bytes"}}) {
    out.sample("device_written_bytes_total", cost.at(key), {{"kind", kind}});
  }
}

void add_drive_metrics(const Json& stat, Exposition& out) {
  Json drives = stat.at("members");
  if (drives.empty()) {
    drives.push_back(stat);
  }
  for (Json& drive : drives) {
    drive["active"] = drive.value("state", "active") == "active";
  }
  for (const auto& [name, key, help] :
       {std::tuple{"drive_active", "active", "1 unless it is missing, failed or being rebuilt."},
        {"drive_read_errors_total", "read_errors", "Reads that failed, or gave wrong bytes."},
        {"drive_write_errors_total", "write_errors", "Writes to a member that failed."},
        {"drive_repaired_blocks_total", "repaired_blocks", "Blocks restored from another copy."}}) {
    if (!drives[0].contains(key)) {
      continue;
    }
    out.declare(name, help);
    for (size_t index = 0; index < drives.size(); ++index) {
      const Json& device = drives[index].at("device");
      out.sample(name, drives[index].at(key),
                 {{"member", std::to_string(index + 1)},
                  {"drive", device.is_null() ? "" : device.get<std::string>()}});
    }
  }
}

void add_volume_metrics(const Json& status, Exposition& out) {
  const Json& stat = status.at("stat");
  out.add("volume_info", "The volume's names.", 1,
          {{"uuid", stat.at("uuid")}, {"label", stat.at("label")}, {"device", stat.at("device")}});
  for (const PlainMetric& metric : kPlainMetrics) {
    if (const Json::json_pointer place(metric.place); status.contains(place)) {
      out.add(metric.name, metric.help, status[place]);
    }
  }
  if (stat.contains("last_scrub")) {
    const Json& last = stat["last_scrub"];
    out.add("scrub_finished_timestamp_seconds", "When a scrub last finished, or 0 for never.",
            last.is_null() ? Json(0) : last.at("finished_seconds"));
    out.add("scrub_unfinished", "1 if a scrub is under way, or waits to be resumed.",
            stat.at("scrubbing") == true || !stat.at("unfinished_scrub").is_null());
  }
  out.add("journal_skipping", "1 if commits go where the head is about to be.",
          stat.at("journal_mode") == "skip");
  add_latency_metrics(status.at("commit_timing").at("histogram"), out);
  add_written_metrics(status.at("cost"), out);
  add_drive_metrics(stat, out);
}

int show_metrics(const cli::Arguments& arguments) {
  static constexpr std::string_view kUpHelp = "1 if the volume's state could be read.";
  const std::string& name = arguments.operand(0);
  const std::optional<device::MountEntry> mount = device::mount_at(name);
  Exposition out(mount ? mount->directory : name);
  Json status;
  try {
    status = read_status(name, {"health", "stat", "cost", "commit_timing"});
  } catch (const Error&) {
    out.add("up", kUpHelp, 0);
    out.print(arguments.has("json"));
    throw;
  }
  out.add("up", kUpHelp, 1);
  add_volume_metrics(status, out);
  out.print(arguments.has("json"));
  return 0;
}

}  // namespace

cli::Command metrics_command() {
  return {
      .name = "metrics",
      .purpose = "Print space, latency, write cost, errors and scrubs for Prometheus",
      .operands = {"TARGET"},
      .options = {kJsonOption},
      .run = show_metrics,
      .details = "Any user may ask a mounted volume. If that fails, it prints tracklfs_up 0.",
  };
}

}  // namespace tracklfs::lfsctl
