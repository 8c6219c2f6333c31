// lfsctl clean, defrag and align.
#include "lfsctl/commands.hpp"

namespace tracklfs::lfsctl {
namespace {

constexpr double kDefaultCleanedPercent = 90;

Rows clean_rows(const Json& result) {
  return {{"Segments cleaned", json_text(result.at("cleaned_segments"))},
          {"Moved", size_text(result.at("moved_bytes"))},
          {"In free segments", size_text(result.at("free_bytes"))}};
}

int clean_volume(const cli::Arguments& arguments) {
  const double percent = arguments.real("up-to", 0, 100).value_or(kDefaultCleanedPercent);
  Target target(arguments.operand(0), Target::Access::kWrite);
  print_result(arguments,
               target.work("Segments cleaned:", "clean", {{"most_utilisation", percent / 100}}),
               clean_rows);
  return 0;
}

Rows defrag_rows(const Json& result) {
  return {{"Files", json_text(result.at("files"))}, {"Moved", size_text(result.at("moved_bytes"))}};
}

int defragment_files(const cli::Arguments& arguments) {
  std::string name = arguments.operand(0);
  std::string path = arguments.operands().size() > 1 ? arguments.operand(1) : "";
  if (path.empty()) {
    if (const std::optional<device::MountEntry> mount = mount_holding(name)) {
      path = std::exchange(name, mount->directory);
    }
  }
  Target target(name, Target::Access::kWrite);
  const Json file = target.file_arguments(path);
  print_result(arguments, target.work("Defragmenting", "defrag", file), defrag_rows);
  return 0;
}

Rows align_rows(const Json& result) {
  if (const Json doubt = result.value("doubt", Json()); !doubt.is_null()) {
    return {{"Aligned", doubt == "too_noisy"
                            ? "nothing: too noisy to tell; try again while the drive is idle"
                            : "nothing: cannot judge, since the drive answers reads from memory"}};
  }
  if (result.at("rotating") == false) {
    return {{"Aligned", "nothing: the device does not rotate"}};
  }
  Rows rows{{"Newly aligned", size_text(result.at("newly_aligned_bytes"))},
            {"Aligned to tracks", percent_text(result.at("aligned_share"))}};
  if (result.at("unmapped_bytes") != 0) {
    rows.emplace_back("No stable tracks in", size_text(result["unmapped_bytes"]));
  }
  if (result.at("complete") == false) {
    rows.emplace_back("Time is up", "the same command carries on");
  }
  return rows;
}

int align_volume(const cli::Arguments& arguments) {
  const Duration budget = arguments.duration("time").value_or(Duration::max());
  Target target(arguments.operand(0), Target::Access::kWrite);
  print_result(arguments, target.work("Aligning", "align", {{"nanoseconds", budget.count()}}),
               align_rows);
  return 0;
}

}  // namespace

cli::Command clean_command() {
  return {
      .name = "clean",
      .purpose = "Gather the free space into empty segments now",
      .operands = {"TARGET"},
      .options = {{"up-to", "PERCENT", "clean segments that are at most this full (default: 90)"},
                  kJsonOption},
      .run = clean_volume,
      .details = "The daemon cleans by itself when it must. This does it ahead of a busy time.",
  };
}

cli::Command defrag_command() {
  return {
      .name = "defrag",
      .purpose = "Rewrite scattered files in order",
      .operands = {"TARGET", "[PATH]"},
      .options = {kJsonOption},
      .run = defragment_files,
      .details =
          "TARGET may also be a file or directory on a mounted volume. PATH names one inside\n"
          "TARGET. A directory stands for every file below it.",
  };
}

cli::Command align_command() {
  return {
      .name = "align",
      .purpose = "Learn more of the disk's tracks, and cut empty segments to match",
      .operands = {"TARGET"},
      .options = {{"time", "DURATION", "stop after about this long (default: when done)"},
                  kJsonOption},
      .run = align_volume,
      .details = "It carries on where mklfs stopped, and probes only while the volume is idle.",
  };
}

}  // namespace tracklfs::lfsctl
