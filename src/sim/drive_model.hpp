// The parameters of an emulated drive. docs/disks.md describes the file that holds them.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/units.hpp"

namespace tracklfs::sim {

// Cylinders with one track size. Skews are in revolutions.
struct Zone {
  uint64_t cylinders = 0;
  uint64_t physical_sectors = 0;  // on a track of the densest surface
  double cylinder_skew = 0;
  double head_skew = 0;
};

// A track of a drive whose layout was measured.
struct MeasuredTrack {
  uint64_t physical_sectors = 0;
  int64_t cylinder = 0;
  int64_t head = 0;
  double angle = 0;  // of its first sector, in revolutions
};

struct SeekPoint {
  uint64_t cylinders = 0;
  Duration time{};
};

enum class RangeScheduler { kNone, kExpandAndCancel, kHierarchical };

struct DriveModel {
  std::string name;
  std::string description;
  double rpm = 0;  // zero for flash
  uint64_t logical_sector_bytes = kSectorBytes;
  uint64_t physical_sector_bytes = kSectorBytes;

  uint64_t surfaces = 1;
  uint64_t serpentine_tracks = 1;  // on one surface, before the next takes over
  std::vector<Zone> zones;
  std::vector<double> surface_densities;   // scale each zone's track size; empty for all alike
  std::vector<MeasuredTrack> track_table;  // takes the place of the zones
  uint64_t slipped_defects = 0;
  uint64_t remapped_defects = 0;
  bool scaled = false;  // a small image samples the whole drive, not only its outer tracks

  std::vector<SeekPoint> seek_curve;
  Duration head_switch{};
  Duration write_settle{};
  bool zero_latency = false;

  Duration read_overhead{};
  Duration write_overhead{};
  Duration cache_overhead{};  // of a command that the cache serves
  double bus_bytes_per_second = 600e6;
  uint64_t queue_depth = 32;

  uint64_t read_segments = 0;
  uint64_t read_ahead_bytes = 0;
  uint64_t write_cache_bytes = 0;
  bool fua = true;               // without it, a durable write is a write and a flush
  Duration media_cache_write{};  // what any small write takes; zero without a media cache
  Duration write_hold{};         // how long cached data stays put, unless a command waits for it
  Duration flush_overhead{};     // before a flush begins to write cached data
  bool skips_unwritten = false;  // answers reads of sectors that it never wrote from memory
  bool translates = true;        // answers track_at()
  RangeScheduler range_scheduler = RangeScheduler::kNone;

  // A track is rewritten after this many writes to those beside it. Zero for never.
  uint64_t refresh_after_writes = 0;

  // An idle drive dozes, and later parks its heads. Zero for never.
  Duration doze_after{};
  Duration park_after{};
  Duration doze_wake = std::chrono::milliseconds(3);
  Duration park_wake = std::chrono::milliseconds(650);

  // The host in front of the drive. Zero for neither.
  uint64_t max_command_bytes = 0;  // it splits longer requests
  Duration thread_idle{};          // it waits this long for a thread's next request, as BFQ does
  bool reports_thread_idle = true;

  Duration jitter{};     // the mean delay in reporting a completion
  double drift_ppm = 0;  // how far the spindle's speed wanders
  uint64_t seed = 1;

  bool rotates() const { return rpm > 0; }
  Duration revolution() const { return from_seconds(60 / rpm); }
  Duration seek_time(uint64_t cylinders) const;
  // What it takes to reach the medium again after resting for `idle`.
  Duration wake_time(Duration idle) const;
  Duration bus_time(uint64_t sectors) const;
};

// Gives the path to read a named file by. Without a locator, that is the name itself.
using FileLocator = std::function<std::string(const std::string& name)>;

// A built-in model or a model file, with any options, as in "x300+nocache+jitter_ms=0.05".
DriveModel load_model(std::string_view spec, const FileLocator& locate = {});

// Reads the text of a model file. `path` is for errors, and for finding the tables that it names.
DriveModel parse_model(std::string_view text, const std::string& path,
                       const FileLocator& locate = {});

std::vector<std::string> builtin_model_names();
std::optional<DriveModel> builtin_model(std::string_view name);

}  // namespace tracklfs::sim
