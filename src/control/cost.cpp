#include "control/cost.hpp"

#include "base/quantity.hpp"
#include "cleaner/write_cost.hpp"
#include "control/handlers.hpp"

namespace tracklfs::control {
namespace {

constexpr auto kCostCounters = std::to_array<std::pair<const char*, le64 lfs::CostTotals::*>>({
    {"user_bytes", &lfs::CostTotals::user_bytes},
    {"data_bytes", &lfs::CostTotals::data_bytes},
    {"metadata_bytes", &lfs::CostTotals::metadata_bytes},
    {"padding_bytes", &lfs::CostTotals::padding_bytes},
    {"journal_bytes", &lfs::CostTotals::journal_bytes},
    {"cleaner_read_bytes", &lfs::CostTotals::cleaner_read_bytes},
    {"cleaner_written_bytes", &lfs::CostTotals::cleaner_written_bytes},
    {"migrated_bytes", &lfs::CostTotals::migrated_bytes},
    {"cleaned_segments", &lfs::CostTotals::cleaned_segments},
    {"transfer_nanoseconds", &lfs::CostTotals::transfer_nanoseconds},
    {"ideal_nanoseconds", &lfs::CostTotals::ideal_nanoseconds},
    {"unrated_bytes", &lfs::CostTotals::unrated_bytes},
    {"busy_nanoseconds", &lfs::CostTotals::busy_nanoseconds},
    {"ideal_data_nanoseconds", &lfs::CostTotals::ideal_data_nanoseconds},
});
static_assert(kCostCounters.size() == sizeof(lfs::CostTotals) / sizeof(le64));

// Below this time at the media rate, a few seeks and flushes outweigh all that was transferred.
constexpr Duration kMinTimedTransfers = std::chrono::milliseconds(100);

}  // namespace

Json cost_json(const lfs::CostTotals& totals, bool rotating) {
  const bool timed = rotating && Duration(totals.ideal_nanoseconds.value()) >= kMinTimedTransfers;
  const cleaner::WriteCost cost = cleaner::write_cost_of(totals);
  Json json{{"new_bytes", cost.new_bytes},
            {"device_written_bytes", cost.device_written_bytes},
            {"write_amplification", cost.write_amplification},
            {"write_cost", cost.write_cost},
            {"rotating", rotating},
            {"timed", timed},
            {"transfer_inefficiency", timed ? cost.transfer_inefficiency : 0},
            {"overall_write_cost", timed ? cost.overall_write_cost : 0},
            {"end_to_end_cost", timed ? cost.end_to_end_cost : 0}};
  for (const auto& [name, counter] : kCostCounters) {
    json[name] = (totals.*counter).value();
  }
  return json;
}

lfs::CostTotals cost_totals(const Json& cost) {
  lfs::CostTotals totals{};
  for (const auto& [name, counter] : kCostCounters) {
    totals.*counter = cost.value(name, uint64_t{0});  // a daemon of release 0.1 lacks some
  }
  return totals;
}

std::vector<std::pair<std::string, std::string>> cost_rows(const Json& cost) {
  const auto size = [&](const char* key) { return format_size(cost.at(key)); };
  const auto factor = [&](const char* key) {
    return cost.value(key, 0.0) == 0 ? "-" : fmt::format("{:.2f}", cost[key].get<double>());
  };
  const bool timed = cost.value("timed", true);  // a daemon of release 0.1 sends neither key
  const auto timed_factor = [&](const char* key) -> std::string {
    if (!cost.value("rotating", true)) {
      return "does not apply: mklfs found nothing that rotates";
    }
    return timed ? factor(key) : "not known yet: too little has been written";
  };
  std::string cleaner = size("cleaner_written_bytes");
  if (cost.at("migrated_bytes") != 0) {
    cleaner += fmt::format(", {} of it for the fast band", size("migrated_bytes"));
  }
  std::vector<std::pair<std::string, std::string>> rows{
      {"Written by programs", size("user_bytes")},
      {"Written to the device", size("device_written_bytes")},
      {"  data", size("data_bytes")},
      {"  metadata", size("metadata_bytes")},
      {"  journal", size("journal_bytes")},
      {"  padding", size("padding_bytes")},
      {"  cleaner", cleaner},
      {"Read by the cleaner", size("cleaner_read_bytes")},
      {"Segments cleaned", cost.at("cleaned_segments").dump()},
      {"Write amplification", factor("write_amplification")},
      {"Write cost", factor("write_cost")},
      {"Transfer inefficiency", timed_factor("transfer_inefficiency")},
      {"Overall write cost", timed_factor("overall_write_cost")},
      {"End-to-end cost", timed_factor("end_to_end_cost")}};
  if (timed && cost.at("unrated_bytes") != 0) {
    rows.emplace_back("Media rate",
                      fmt::format("unknown for {}; the streaming read rate at mklfs stands in",
                                  size("unrated_bytes")));
  }
  return rows;
}

Json handle_cost(const AdminRequest& request) {
  lfs::Volume& volume = request.volume();
  Json cost = cost_json(volume.meter().totals(), volume.superblock().revolution_nanoseconds > 0);
  cost["emulated"] = request.device.info().emulated;
  return cost;
}

}  // namespace tracklfs::control
