#include <fmt/format.h>

#include "base/printable.hpp"
#include "base/quantity.hpp"
#include "lfsdisk/qualify/findings.hpp"

namespace tracklfs::lfsdisk {
namespace {

std::string page_line(std::string_view label, std::string_view value) {
  return fmt::format("{:<20}{}\n", label, printable(value));
}

std::string text_in(const Findings& object, const char* key) {
  return object.at(key).get<std::string>();
}

double number_in(const Findings& object, const char* key) {
  return object.at(key).get<double>();
}

std::string size_in(const Findings& object, const char* key) {
  return format_size(object.at(key).get<uint64_t>());
}

std::string drive_lines(const Findings& drive) {
  std::string name = text_in(drive, "kind");
  if (!text_in(drive, "model").empty()) {
    name += ": " + text_in(drive, "model");
  }
  if (!text_in(drive, "firmware").empty()) {
    name += ", firmware " + text_in(drive, "firmware");
  }
  return page_line("Device", fmt::format("{}, {}", name, size_in(drive, "size_bytes"))) +
         page_line("Sectors", fmt::format("{} bytes logical, {} physical",
                                          number_in(drive, "logical_sector_bytes"),
                                          number_in(drive, "physical_sector_bytes")));
}

std::string mechanics_lines(const Findings& findings) {
  const Findings& streaming = findings.at("streaming");
  const Findings& tracks = findings.at("tracks");
  std::string lines =
      page_line("Streaming", fmt::format("writes {:.0f} MiB/s, reads {:.0f} MiB/s",
                                         number_in(streaming, "write_mib_per_second"),
                                         number_in(streaming, "read_mib_per_second"))) +
      page_line("Rotation", text_in(findings.at("rotation"), "text"));
  if (tracks.at("count") == 0) {
    return lines + page_line("Tracks", "none found");
  }
  return lines +
         page_line("Tracks",
                   fmt::format("{} in the first {}, of {} to {}{}",
                               tracks.at("count").get<uint64_t>(), size_in(tracks, "probed_bytes"),
                               size_in(tracks, "shortest_bytes"), size_in(tracks, "longest_bytes"),
                               tracks.at("lost") == true ? "; none beyond" : ""));
}

std::string cache_lines(const Findings& trial) {
  std::string lines = fmt::format("\nWith {}{}\n", text_in(trial, "setting"),
                                  trial.at("as_found") == true ? " (as found)" : "");
  if (trial.contains("error")) {
    return lines + page_line("  Not tried", text_in(trial, "error"));
  }
  const Findings& skipping = trial.at("skipping");
  const Findings& flushes = trial.at("flushes");
  std::string commit = fmt::format("{:.2f} ms in sequence", number_in(skipping, "sequential_ms"));
  if (!skipping.at("skipped_ms").is_null()) {
    commit += fmt::format(", {:.2f} ms with skipping", number_in(skipping, "skipped_ms"));
  }
  return lines + page_line("  A 4 KiB commit", commit) +
         page_line("  Skipping", text_in(skipping, "text")) +
         page_line("  Rewriting a block",
                   fmt::format("{:.2f} ms with a flush, {:.2f} ms as a durable write",
                               number_in(flushes, "write_and_flush_ms"),
                               number_in(flushes, "durable_write_ms"))) +
         page_line("  Flushes", text_in(flushes, "text"));
}

std::string file_system_lines(const Findings& comparison) {
  std::string table;
  std::string notes;
  for (const Findings& workload : comparison.at("workloads")) {
    std::string heading = fmt::format("\n{:<28}", "Through real mounts");
    std::string row =
        fmt::format("{:<28}", text_in(workload, "name") + ", " + text_in(workload, "unit"));
    for (const Findings& result : workload.at("results")) {
      heading += fmt::format("{:>9}", text_in(result, "peer"));
      if (result.contains("error")) {
        row += fmt::format("{:>9}", "failed");
        notes += page_line("Failed", text_in(result, "peer") + ": " + text_in(result, "error"));
      } else {
        row += fmt::format("{:>9.0f}", number_in(result, "median"));
      }
    }
    table += fmt::format("{}{}\n", table.empty() ? heading + "\n" : "", row);
  }
  for (const auto& [name, reason] : comparison.at("skipped").items()) {
    notes += page_line("Not tried", name + ": " + reason.get<std::string>());
  }
  return table + (notes.empty() ? "" : "\n" + notes);
}

}  // namespace

std::string findings_page(const Findings& findings) {
  std::string page =
      page_line("Measured by", fmt::format("trackLFS {} on Linux {}", text_in(findings, "tracklfs"),
                                           text_in(findings, "kernel"))) +
      drive_lines(findings.at("drive")) + mechanics_lines(findings);
  for (const Findings& trial : findings.at("cache_settings")) {
    page += cache_lines(trial);
  }
  return page + file_system_lines(findings.at("file_systems"));
}

}  // namespace tracklfs::lfsdisk
