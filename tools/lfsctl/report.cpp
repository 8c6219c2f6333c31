// One HTML page that needs nothing else: no script, no font, no network.
#include <fmt/chrono.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "base/version.hpp"
#include "cli/plot.hpp"
#include "control/cost.hpp"
#include "control/segments.hpp"
#include "lfsctl/advice.hpp"
#include "lfsctl/commands.hpp"
#include "lfsctl/disk_map.hpp"
#include "lfsctl/monitoring.hpp"

namespace tracklfs::lfsctl {
namespace {

constexpr std::string_view kPageStart = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 1152px; margin: 0 auto; padding: 16px; overflow-wrap: anywhere }
h1 { margin-bottom: 0 }
h2 { margin-top: 32px; border-bottom: 1px solid #ddd }
svg { max-width: 100%; height: auto }
th { text-align: left; font-weight: normal; color: #555; white-space: pre; padding-right: 18px }
th, td { vertical-align: top }
.pair { display: grid; gap: 0 32px; grid-template-columns: repeat(auto-fit, minmax(min(440px, 100%), 1fr)) }
.map { width: 100% }
.legend span { white-space: nowrap; margin-right: 14px }
.legend i { display: inline-block; width: 11px; height: 11px; margin-right: 5px }
.bar { display: flex; height: 28px; background: #e8e8ec }
.note { color: #555 }
.good, .remark, .advice, .problem { border-left: 4px solid; padding: 6px 12px; margin: 6px 0 }
.good { background: #e7f5ee; border-color: #009e73 }
.remark { background: #f1f1f4; border-color: #99a }
.advice { background: #fff6dc; border-color: #e69f00 }
.problem { background: #fde8e4; border-color: #d7301f }
</style>
)";

std::string html_text(std::string_view text) {
  return cli::escape_markup(printable(text));
}

std::string html_table(const Rows& rows) {
  std::string html = "<table>\n";
  for (const auto& [name, value] : rows) {
    html += fmt::format("<tr><th>{}</th><td>{}</td></tr>\n", html_text(name), html_text(value));
  }
  return html + "</table>\n";
}

std::string html_pair(std::string_view left, std::string_view right) {
  return fmt::format("<div class=\"pair\">\n<div>\n{}</div>\n<div>\n{}</div>\n</div>\n", left,
                     right);
}

std::string html_note(std::string_view text) {
  return fmt::format("<p class=\"note\">{}</p>\n", text);
}

// The row's name is in the text as well, for those who do not see colours.
std::string html_verdicts(const Rows& rows) {
  static const std::map<std::string, std::string_view> kClasses{
      {"Good", "good"}, {"Note", "remark"}, {"Problem", "problem"}};
  std::string html;
  for (const auto& [name, text] : rows) {
    html += fmt::format("<p class=\"{}\"><b>{}:</b> {}</p>\n",
                        kClasses.contains(name) ? kClasses.at(name) : "advice", html_text(name),
                        html_text(text));
  }
  return html;
}

std::string html_health(const Json& health) {
  Rows rows = health_rows(health);
  const Rows scrubs = scrub_history_rows(health);
  std::erase_if(rows, [&](const Row& row) {
    return row.first == "Health" || std::ranges::count(scrubs, row) > 0;
  });
  if (health.at("healthy") == true) {
    rows.emplace(rows.begin(), "Good", "no damage has been met, and every drive is there");
  }
  return "<h2>Health</h2>\n" + html_verdicts(rows) + "<h2>Scrub</h2>\n" +
         (scrubs.empty() ? html_note("This daemon keeps no dates.") : html_table(scrubs));
}

std::string html_snapshots(Target& target, const Json& stat) {
  static constexpr size_t kMaxListed = 12;
  if (stat.value("snapshot_count", 0) == 0) {
    return html_note("There are none. lfsctl snapshot create takes one.");
  }
  const Json snapshots = target.work("Measuring", "snapshot_list").at("snapshots");
  Rows rows;
  for (auto snapshot = snapshots.rbegin(); snapshot != snapshots.rend() && rows.size() < kMaxListed;
       ++snapshot) {
    const Json& exclusive = snapshot->at("exclusive_bytes");
    rows.emplace_back(
        snapshot->at("created"),
        fmt::format("{} (alone holds {})", snapshot->at("name").get<std::string>(),
                    exclusive.is_null() ? "an unknown amount" : size_text(exclusive)));
  }
  return html_table(rows) +
         (snapshots.size() > rows.size()
              ? html_note(fmt::format("lfsctl snapshot list shows all {}.", snapshots.size()))
              : "");
}

std::string draw_cost_bar(const Json& cost) {
  struct Part {
    const char* key;
    std::string_view name;
    std::string_view colour;
  };
  static constexpr std::array<Part, 6> kParts{
      {{"data_bytes", "data", "#0072b2"},
       {"metadata_bytes", "metadata", "#555566"},
       {"journal_bytes", "journal", "#009e73"},
       {"padding_bytes", "padding", "#cc79a7"},
       {"cleaner_written_bytes", "cleaner's writes", "#d55e00"},
       {"cleaner_read_bytes", "cleaner's reads", "#e69f00"}}};
  const uint64_t total = cost.at("device_written_bytes").get<uint64_t>() +
                         cost.at("cleaner_read_bytes").get<uint64_t>();
  std::string bar;
  std::string legend;
  for (const Part& part : kParts) {
    const std::string share = percent_text(ratio(cost.at(part.key).get<uint64_t>(), total));
    bar += fmt::format(R"(<div style="width:{};background:{}"></div>)", share, part.colour);
    legend += fmt::format("<span><i style=\"background:{}\"></i>{} {}</span> ", part.colour,
                          part.name, share);
  }
  return fmt::format("<div class=\"bar\">{}</div>\n<p class=\"legend\">{}</p>\n", bar, legend);
}

std::string draw_skip_curve(const Json& timing) {
  cli::PlotSeries curve{.style = cli::PlotSeries::Style::kLine};
  for (const Json& point : timing.at("curve")) {
    curve.points.push_back({ratio(point.at("skip_bytes").get<uint64_t>(), kKiB), point.at("ms")});
  }
  if (curve.points.empty()) {
    return html_note("The journal is written sequentially, so there is no skip model to show.");
  }
  return cli::draw_plot({"The skip model: a 4 KiB commit right after another",
                         {.title = "Distance skipped (KiB)"},
                         {.title = "Time (ms)"},
                         {curve}});
}

std::string draw_latencies(const Json& timing) {
  static constexpr double kBucketGrowth = 1.09;
  const Json& buckets = timing.at("histogram");
  if (buckets.empty()) {
    return html_note("Commit latencies are kept only while mounted, and there are none so far.");
  }
  cli::PlotSeries bars{.style = cli::PlotSeries::Style::kBars};
  double from_ms = buckets.front().at("below_ms").get<double>() / kBucketGrowth;
  for (const Json& bucket : buckets) {
    bars.points.push_back({from_ms, bucket.at("commits")});
    from_ms = bucket.at("below_ms");
  }
  bars.points.push_back({from_ms, 0});
  return cli::draw_plot({"Commit latency since mounting",
                         {.title = "Time (ms)", .logarithmic = true},
                         {.title = "Commits"},
                         {bars}});
}

DiskMap tally_segments(Target& target, uint64_t segment_count) {
  DiskMap map(segment_count);
  target.for_each_batch("Surveying", "segments", Json::object(), [&](const Json& batch) {
    for (const lfs::SegmentEntry& segment : control::unpack_segments(batch.at("segments"))) {
      map.add(segment);
    }
  });
  return map;
}

std::string compose_page(Target& target) {
  const Json stat = target.call("stat");
  const Json cost = target.call("cost");
  const Json timing = target.call("commit_timing");
  const DiskMap map = tally_segments(target, stat.at("segment_count"));
  const Json health = target.call("health");
  const std::string label = stat.at("label");

  std::string page(kPageStart);
  page += fmt::format("<title>trackLFS: {0}</title>\n</head>\n<body>\n<h1>{0}</h1>\n",
                      html_text(label.empty() ? target.name() : label));
  page += html_note(fmt::format("{}, reported by trackLFS {} at {:%F %R} UTC.{}",
                                html_text(target.name()), version(),
                                fmt::gmtime(system_clock().calendar().seconds),
                                stat.at("emulated") == true ? " The disk is emulated." : ""));
  page += html_pair(
      html_health(health) + "<h2>Snapshots</h2>\n" + html_snapshots(target, stat),
      "<h2>Advice</h2>\n" + html_verdicts(stat_advice(stat)) + html_verdicts(cost_advice(cost)));
  page += html_pair("<h2>Volume</h2>\n" + html_table(stat_rows(stat)),
                    "<h2>Write cost since mklfs</h2>\n" + draw_cost_bar(cost) +
                        html_table(control::cost_rows(cost)));
  page += "<h2>Segments</h2>\n" + map.draw_cells();
  page += html_pair(map.draw_histogram(), map.draw_lengths());
  page += "<h2>Journal</h2>\n" + html_pair(draw_skip_curve(timing), draw_latencies(timing));
  return page + "</body>\n</html>\n";
}

// A slip of the hand must not put a report over a disk or an image.
void refuse_to_overwrite_volume(const std::string& path) {
  std::error_code error;
  std::array<char, 512> start{};
  if (std::filesystem::is_regular_file(path, error)) {
    std::ifstream file(path, std::ios::binary);
    file.read(start.data(), start.size());
    if (std::find(start.begin(), start.begin() + file.gcount(), '\0') ==
        start.begin() + file.gcount()) {
      return;
    }
  } else if (!std::filesystem::is_block_file(path, error)) {
    return;
  }
  fail(EEXIST, "{}: not overwritten, since it is a device or holds no text; name another file",
       path);
}

int write_report(const cli::Arguments& arguments) {
  const std::optional<std::string> path = arguments.text("output");
  if (!path) {
    throw cli::UsageError("-o FILE is missing");
  }
  refuse_to_overwrite_volume(*path);
  Target target(arguments.operand(0));
  const std::string page = compose_page(target);
  std::ofstream file(*path);
  file << page;
  file.close();
  if (!file) {
    fail_errno("{}: cannot write the report", *path);
  }
  if (arguments.has("json")) {
    fmt::print("{}\n", json_text({{"report", *path}}));
  }
  return 0;
}

}  // namespace

cli::Command report_command() {
  return {
      .name = "report",
      .purpose = "Show health, advice, segments, write cost and journal on one HTML page",
      .operands = {"TARGET"},
      .options = {{"output,o", "FILE", "where to write the page"}, kJsonOption},
      .run = write_report,
  };
}

}  // namespace tracklfs::lfsctl
