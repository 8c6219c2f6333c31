// The Atlas 10K's and the Cheetah's figures were measured at Carnegie Mellon for DiskSim 4.0. The
// Atlas 10K II's are from Schindler et al., "Track-aligned Extents", 2002, and the X300's from
// Henry Wong, "Discovering Hard Disk Physical Geometry through Microbenchmarking", 2019. What those
// sources do not give is marked as assumed.
#include <algorithm>
#include <array>
#include <cmath>

#include "sim/drive_model.hpp"

namespace tracklfs::sim {
namespace {

using namespace std::chrono_literals;

std::vector<SeekPoint> measured_seeks(
    std::initializer_list<std::pair<uint64_t, double>> points_ms) {
  std::vector<SeekPoint> curve;
  for (const auto& [cylinders, time_ms] : points_ms) {
    curve.push_back({cylinders, from_milliseconds(time_ms)});
  }
  return curve;
}

// After the seek to the next track: 0.6 ms, a term in the root of the stroke, and a linear one.
std::vector<SeekPoint> fitted_seeks(Duration next_track, uint64_t cylinders, double root_ms,
                                    double linear_ms) {
  std::vector<SeekPoint> curve{{1, next_track}};
  while (curve.back().cylinders < cylinders) {
    const uint64_t distance = std::min(cylinders, curve.back().cylinders * 5 / 4 + 1);
    const double stroke = ratio(distance, cylinders);
    curve.push_back(
        {distance, from_milliseconds(0.6 + root_ms * std::sqrt(stroke) + linear_ms * stroke)});
  }
  return curve;
}

DriveModel atlas10k() {
  // Cylinders, sectors a track, and the cylinder and head skews in sectors.
  static constexpr std::array<std::array<uint64_t, 4>, 24> kZones{
      {{433, 334, 113, 63}, {416, 334, 113, 63}, {416, 334, 113, 63}, {424, 324, 101, 63},
       {416, 324, 101, 63}, {416, 324, 101, 63}, {416, 324, 101, 62}, {424, 324, 98, 61},
       {416, 324, 98, 61},  {416, 324, 98, 61},  {416, 324, 98, 61},  {424, 306, 98, 58},
       {416, 306, 98, 58},  {416, 302, 92, 57},  {416, 293, 91, 56},  {424, 288, 91, 55},
       {416, 288, 88, 55},  {416, 280, 88, 54},  {416, 270, 87, 51},  {424, 262, 83, 51},
       {416, 255, 83, 48},  {416, 246, 75, 47},  {416, 237, 75, 45},  {417, 229, 75, 44}}};
  DriveModel model;
  model.description = "Quantum Atlas 10K (1999)";
  model.rpm = 10'025;
  model.surfaces = 6;
  for (const auto& [cylinders, sectors, cylinder_skew, head_skew] : kZones) {
    model.zones.push_back(
        {cylinders, sectors, ratio(cylinder_skew, sectors), ratio(head_skew, sectors)});
  }
  model.slipped_defects = 100;  // assumed places
  model.seek_curve =
      measured_seeks({{1, 1.245},     {2, 1.157},    {3, 1.163},    {4, 1.378},     {6, 1.437},
                      {10, 1.531},    {20, 1.620},   {30, 1.698},   {40, 1.929},    {50, 1.863},
                      {100, 2.011},   {200, 2.651},  {300, 2.930},  {400, 3.146},   {500, 3.208},
                      {700, 3.263},   {1000, 3.820}, {1300, 3.920}, {1600, 4.513},  {2000, 4.842},
                      {2500, 5.224},  {3000, 5.643}, {3500, 5.703}, {4000, 6.226},  {4500, 6.405},
                      {5000, 6.814},  {5500, 7.257}, {6000, 7.525}, {6500, 7.892},  {7000, 8.205},
                      {7500, 8.551},  {8000, 8.951}, {8500, 9.337}, {9100, 10.092}, {9600, 10.160},
                      {10021, 10.828}});
  model.head_switch = 1120us;  // what the skew allows for
  model.write_settle = 487us;
  model.zero_latency = true;
  model.write_overhead = 497us;
  model.cache_overhead = 185us;
  model.bus_bytes_per_second = 80e6;
  model.read_segments = 10;
  model.read_ahead_bytes = 354 * kSectorBytes;
  model.write_cache_bytes = 374 * kSectorBytes;
  return model;
}

// The controller's times and the cache's shape are assumed to be the Atlas 10K's.
DriveModel atlas10k2() {
  static constexpr double kSkew = 0.101;
  DriveModel model = atlas10k();
  model.description = "Quantum Atlas 10K II (2000)";
  model.rpm = 10'000;
  model.surfaces = 3;
  // A square-root curve that averages 4.7 ms averages 2.2 ms over a first zone this wide.
  model.zones = {{2638, 528, kSkew, kSkew}};
  for (uint64_t zone = 1; zone <= 10; ++zone) {
    model.zones.push_back({1470, 528 - (528 - 353) * zone / 10, kSkew, kSkew});
  }
  model.slipped_defects = 0;
  model.seek_curve = fitted_seeks(600us, 17'338, 7.69, 0);
  model.head_switch = 600us;
  model.bus_bytes_per_second = 135e6;  // a track in 2 ms
  model.read_ahead_bytes = 528 * kSectorBytes;
  model.write_cache_bytes = 2 * kMiB;
  return model;
}

DriveModel cheetah15k5() {
  // Cylinders, and sectors a track.
  static constexpr std::array<std::array<uint64_t, 2>, 14> kZones{{{7800, 1200},
                                                                   {6400, 1160},
                                                                   {6000, 1120},
                                                                   {5700, 1104},
                                                                   {5400, 1080},
                                                                   {5100, 1020},
                                                                   {4900, 994},
                                                                   {4700, 960},
                                                                   {4500, 920},
                                                                   {4400, 880},
                                                                   {4200, 840},
                                                                   {4100, 816},
                                                                   {4000, 780},
                                                                   {4935, 720}}};
  DriveModel model;
  model.description = "Seagate Cheetah 15K.5 (2006)";
  model.rpm = 15'020;
  model.surfaces = 4;
  model.serpentine_tracks = 65;
  for (const auto& [cylinders, sectors] : kZones) {
    model.zones.push_back({cylinders, sectors, 0.1417, 0.19});
  }
  model.slipped_defects = 3592;  // assumed places
  model.seek_curve = measured_seeks(
      {{1, 0.552},     {2, 0.570},     {3, 0.597},     {4, 0.755},     {10, 0.788},
       {57, 0.824},    {58, 1.128},    {250, 1.160},   {260, 1.247},   {360, 1.258},
       {370, 1.491},   {830, 1.508},   {840, 1.642},   {1100, 1.669},  {1200, 1.776},
       {1600, 1.839},  {1700, 1.927},  {2200, 2.018},  {3400, 2.067},  {3700, 2.181},
       {4300, 2.213},  {4400, 2.349},  {5400, 2.464},  {7000, 2.607},  {8600, 2.780},
       {9800, 2.940},  {12000, 3.050}, {16000, 3.331}, {20000, 3.666}, {24000, 4.006},
       {28000, 4.174}, {32000, 4.426}, {36000, 4.580}, {40000, 4.843}, {44000, 5.151},
       {48000, 5.414}, {52000, 5.704}, {56000, 5.953}, {60000, 6.121}, {64000, 6.360},
       {68000, 6.614}, {72000, 6.914}});
  model.head_switch = 552us;  // assumed
  model.read_overhead = 200us;
  model.write_overhead = 400us;
  model.cache_overhead = 100us;  // assumed, as are the bus and the caches
  model.bus_bytes_per_second = 320e6;
  model.read_segments = 16;
  model.read_ahead_bytes = 512 * kKiB;
  model.write_cache_bytes = 4 * kMiB;
  return model;
}

DriveModel x300() {
  static constexpr uint64_t kZoneCount = 30;
  static constexpr uint64_t kZoneCylinders = 10'932;
  DriveModel model;
  model.description = "Toshiba X300 5 TB (2015)";
  model.rpm = 7199.6;
  model.physical_sector_bytes = 4096;
  model.surfaces = 10;
  model.serpentine_tracks = 315;
  // The steps between the largest track and the smallest are assumed; they add up to 5 TB.
  for (uint64_t zone = 0; zone < kZoneCount; ++zone) {
    const double sectors = 500 - 255 * std::pow(ratio(zone, kZoneCount - 1), 1.22);
    model.zones.push_back({kZoneCylinders, static_cast<uint64_t>(sectors), 1.0 / 16, 9.0 / 16});
  }
  model.surface_densities = {1, 0.964, 0.986, 0.944, 0.978, 0.935, 0.992, 0.956, 0.97, 0.95};
  // 7.7 ms on average and 14.6 ms at most. The next track is reached within the skew.
  model.seek_curve = fitted_seeks(500us, kZoneCount * kZoneCylinders, 12.17, 1.83);
  model.head_switch = 1ms;  // assumed, as is all that follows
  model.write_settle = 200us;
  model.slipped_defects = 2000;
  model.read_overhead = 100us;
  model.write_overhead = 100us;
  model.cache_overhead = 50us;
  model.bus_bytes_per_second = 550e6;
  model.read_segments = 32;
  model.read_ahead_bytes = 2 * kMiB;
  model.write_cache_bytes = 32 * kMiB;
  return model;
}

DriveModel flash() {
  DriveModel model;
  model.description = "A SATA flash drive";
  model.physical_sector_bytes = 4096;
  model.read_overhead = 90us;
  model.write_overhead = 60us;
  model.cache_overhead = 30us;
  model.bus_bytes_per_second = 550e6;
  return model;
}

struct BuiltinModel {
  std::string_view name;
  DriveModel (*make)();
};

constexpr std::array<BuiltinModel, 5> kBuiltinModels{{
    {"atlas10k", atlas10k},
    {"atlas10k2", atlas10k2},
    {"cheetah15k5", cheetah15k5},
    {"x300", x300},
    {"flash", flash},
}};

}  // namespace

std::vector<std::string> builtin_model_names() {
  std::vector<std::string> names;
  names.reserve(kBuiltinModels.size());
  for (const BuiltinModel& builtin : kBuiltinModels) {
    names.emplace_back(builtin.name);
  }
  return names;
}

std::optional<DriveModel> builtin_model(std::string_view name) {
  const auto builtin = std::ranges::find(kBuiltinModels, name, &BuiltinModel::name);
  if (builtin == kBuiltinModels.end()) {
    return std::nullopt;
  }
  DriveModel model = builtin->make();
  model.name = name;
  return model;
}

}  // namespace tracklfs::sim
