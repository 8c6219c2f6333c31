// Reads model files, and the options that follow a model's name.
#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "base/quantity.hpp"
#include "base/settings.hpp"
#include "sim/drive_model.hpp"
#include "sim/table.hpp"

namespace tracklfs::sim {
namespace {

constexpr uint64_t kMaxCylinders = 2'000'000;
constexpr uint64_t kMaxSurfaces = 64;
constexpr uint64_t kMaxTrackSectors = 100'000;

template <typename Value>
struct ModelKey {
  std::string_view name;
  Value DriveModel::* member;
  uint64_t least = 0;
  uint64_t most = 0;
};

constexpr std::array<ModelKey<bool>, 6> kFlagKeys{{
    {"zero_latency", &DriveModel::zero_latency},
    {"fua", &DriveModel::fua},
    {"scaled", &DriveModel::scaled},
    {"skips_unwritten", &DriveModel::skips_unwritten},
    {"translates", &DriveModel::translates},
    {"reports_thread_idle", &DriveModel::reports_thread_idle},
}};

constexpr std::array<ModelKey<uint64_t>, 10> kCountKeys{{
    {"refresh_after_writes", &DriveModel::refresh_after_writes, 0, 1'000'000'000},
    {"logical_sector_bytes", &DriveModel::logical_sector_bytes, 512, 4096},
    {"physical_sector_bytes", &DriveModel::physical_sector_bytes, 512, 4096},
    {"surfaces", &DriveModel::surfaces, 1, kMaxSurfaces},
    {"serpentine_tracks", &DriveModel::serpentine_tracks, 1, kMaxCylinders},
    {"slipped_defects", &DriveModel::slipped_defects, 0, 1'000'000},
    {"remapped_defects", &DriveModel::remapped_defects, 0, 1'000'000},
    {"queue_depth", &DriveModel::queue_depth, 1, 256},
    {"read_segments", &DriveModel::read_segments, 0, 1024},
    {"seed", &DriveModel::seed, 0, UINT64_MAX},
}};

constexpr std::array<ModelKey<uint64_t>, 3> kSizeKeys{{
    {"read_ahead", &DriveModel::read_ahead_bytes},
    {"write_cache", &DriveModel::write_cache_bytes},
    {"max_command", &DriveModel::max_command_bytes},
}};

constexpr std::array<ModelKey<Duration>, 9> kTimeKeys{{
    {"head_switch_ms", &DriveModel::head_switch},
    {"write_settle_ms", &DriveModel::write_settle},
    {"read_overhead_ms", &DriveModel::read_overhead},
    {"write_overhead_ms", &DriveModel::write_overhead},
    {"cache_overhead_ms", &DriveModel::cache_overhead},
    {"media_cache_ms", &DriveModel::media_cache_write},
    {"flush_overhead_ms", &DriveModel::flush_overhead},
    {"jitter_ms", &DriveModel::jitter},
    {"thread_idle_ms", &DriveModel::thread_idle},
}};

// These may be as long as a day.
constexpr std::array<ModelKey<Duration>, 5> kLongTimeKeys{{
    {"write_hold_ms", &DriveModel::write_hold},
    {"doze_after_ms", &DriveModel::doze_after},
    {"doze_wake_ms", &DriveModel::doze_wake},
    {"park_after_ms", &DriveModel::park_after},
    {"park_wake_ms", &DriveModel::park_wake},
}};

struct Shorthand {
  std::string_view name;
  std::string_view setting;
};

constexpr std::array<Shorthand, 18> kShorthands{{
    {"nocache", "write_cache=0"},
    {"noreadcache", "read_segments=0"},
    {"nofua", "fua=no"},
    {"holdwrites", "write_hold_ms=1000"},
    {"slowflush", "flush_overhead_ms=2"},
    {"doze", "doze_after_ms=100"},
    {"park", "park_after_ms=120000"},
    {"unwritten", "skips_unwritten=yes"},
    {"refresh", "refresh_after_writes=1000"},
    {"scaled", "scaled=yes"},
    {"blind", "translates=no"},
    {"mediacache", "media_cache_ms=3.8"},
    {"jitter", "jitter_ms=0.02"},
    {"drift", "drift_ppm=100"},
    {"rangewrites", "range_writes=hierarchical"},
    {"4kn", "logical_sector_bytes=4096"},
    {"ahci", "max_command=672K"},
    {"bfq", "thread_idle_ms=8"},
}};

template <typename Entry, size_t Count>
const Entry* entry_named(const std::array<Entry, Count>& entries, std::string_view name) {
  const auto entry = std::ranges::find(entries, name, &Entry::name);
  return entry == entries.end() ? nullptr : &*entry;
}

template <typename Names>
std::string listed(const Names& names) {
  std::string list;
  for (const auto& name : names) {
    list += fmt::format("{}{}", list.empty() ? "" : ", ", name);
  }
  return list;
}

Duration time_in(const Setting& setting) {
  return from_milliseconds(setting.number(0, 1000));
}

uint64_t cache_size_in(const Setting& setting) {
  uint64_t bytes = 0;
  try {
    bytes = parse_size(setting.value);
  } catch (const Error& error) {
    setting.reject(error.what());
  }
  if (bytes > kGiB) {
    setting.reject("is larger than 1 GiB");
  }
  return bytes;
}

RangeScheduler scheduler_in(const Setting& setting) {
  const std::string name = lower_case(setting.value);
  if (name == "hierarchical") {
    return RangeScheduler::kHierarchical;
  }
  if (name == "expand") {
    return RangeScheduler::kExpandAndCancel;
  }
  if (name != "no") {
    setting.reject("must be no, expand or hierarchical");
  }
  return RangeScheduler::kNone;
}

// Applies a setting that a file or an option may give.
void apply_setting(DriveModel& model, const Setting& setting) {
  if (const auto* flag = entry_named(kFlagKeys, setting.key)) {
    model.*flag->member = setting.flag();
  } else if (const auto* count = entry_named(kCountKeys, setting.key)) {
    model.*count->member = setting.whole_number(count->least, count->most);
  } else if (const auto* size = entry_named(kSizeKeys, setting.key)) {
    model.*size->member = cache_size_in(setting);
  } else if (const auto* time = entry_named(kTimeKeys, setting.key)) {
    model.*time->member = time_in(setting);
  } else if (const auto* long_time = entry_named(kLongTimeKeys, setting.key)) {
    model.*long_time->member = from_milliseconds(setting.number(0, 86'400'000));
  } else if (setting.key == "rpm") {
    model.rpm = setting.value == "0" ? 0 : setting.number(1000, 30'000);
  } else if (setting.key == "bus_mb_per_s") {
    model.bus_bytes_per_second = setting.number(1, 1e6) * 1e6;
  } else if (setting.key == "drift_ppm") {
    model.drift_ppm = setting.number(0, 10'000);
  } else if (setting.key == "range_writes") {
    model.range_scheduler = scheduler_in(setting);
  } else {
    setting.reject("no such key; lfsdisk(8) lists them");
  }
}

Zone zone_in(const Setting& setting) {
  const std::vector<Setting> words = setting.words(3, 4);
  return {words[0].whole_number(1, kMaxCylinders), words[1].whole_number(8, kMaxTrackSectors),
          words[2].number(0, 1), words.back().number(0, 1)};
}

void add_seek_point(DriveModel& model, const std::vector<Setting>& words) {
  const SeekPoint point{words[0].whole_number(1, kMaxCylinders), time_in(words[1])};
  if (!model.seek_curve.empty() && point.cylinders <= model.seek_curve.back().cylinders) {
    words[0].reject("distances must rise from one line to the next");
  }
  model.seek_curve.push_back(point);
}

constexpr uint64_t kLargestModelBytes = 4 * kMiB;
constexpr uint64_t kLargestTableBytes = 64 * kMiB;

// A model file, which names its tables by paths from its own folder.
struct ModelSource {
  const std::string& path;
  const FileLocator& locate;
};

std::string located(const std::string& name, const FileLocator& locate) {
  return locate ? locate(name) : name;
}

// Reads the CSV file that `setting` names.
void read_table(const Setting& setting, const ModelSource& source,
                const std::vector<std::string>& columns,
                const std::function<void(const TableRow&)>& take) {
  const std::string path = std::filesystem::path(source.path).parent_path() / setting.value;
  parse_table(read_text_file(located(path, source.locate), kLargestTableBytes), path, columns,
              take);
}

void read_track_table(DriveModel& model, const Setting& setting, const ModelSource& source) {
  uint64_t next = 0;
  const auto add_track = [&](const TableRow& row) {
    if (row[0].whole_number(0, UINT64_MAX) != next) {
      row[0].reject(fmt::format("this track must start at {}, where the last one ends", next));
    }
    model.track_table.push_back({row[1].whole_number(1, kMaxTrackSectors),
                                 static_cast<int64_t>(row[2].whole_number(0, kMaxCylinders)),
                                 static_cast<int64_t>(row[3].whole_number(0, kMaxSurfaces)),
                                 row[4].number(0, 1)});
    next += model.track_table.back().physical_sectors;
  };
  read_table(setting, source, {"first_lbn", "sectors", "cylinder", "head", "angle"}, add_track);
}

// Applies a line of a file. The first line of a list replaces the base model's list.
void apply_line(DriveModel& model, const Setting& setting, const ModelSource& source,
                bool is_first) {
  if (is_first && (setting.key == "seek" || setting.key == "seek_table")) {
    model.seek_curve.clear();
  }
  if (setting.key == "zone") {
    model.zones.resize(is_first ? 0 : model.zones.size());
    model.zones.push_back(zone_in(setting));
  } else if (setting.key == "seek") {
    add_seek_point(model, setting.words(2, 2));
  } else if (!is_first) {
    setting.reject("is given twice; remove one");
  } else if (setting.key == "seek_table") {
    read_table(setting, source, {"cylinders", "ms"},
               [&](const TableRow& row) { add_seek_point(model, row); });
  } else if (setting.key == "track_table") {
    read_track_table(model, setting, source);
  } else if (setting.key == "surface_densities") {
    model.surface_densities.clear();
    for (const Setting& word : setting.words(1, kMaxSurfaces)) {
      model.surface_densities.push_back(word.number(0.25, 1));
    }
  } else if (setting.key == "description") {
    model.description = setting.value;
  } else if (setting.key == "format") {
    setting.whole_number(1, 1);
  } else if (setting.key != "base") {
    apply_setting(model, setting);
  }
}

void check_model(const DriveModel& model) {
  const auto require = [&](bool holds, std::string_view need) {
    if (!holds) {
      fail(EINVAL, "{}: {}", model.name, need);
    }
  };
  for (const uint64_t bytes : {model.logical_sector_bytes, model.physical_sector_bytes}) {
    require(bytes == 512 || bytes == 4096, "sectors must have 512 or 4096 bytes");
  }
  require(model.logical_sector_bytes <= model.physical_sector_bytes,
          "4096-byte logical sectors need physical_sector_bytes = 4096");
  if (!model.rotates()) {
    return;
  }
  uint64_t cylinders = 0;
  for (const Zone& zone : model.zones) {
    cylinders += zone.cylinders;
  }
  require(cylinders > 0 || !model.track_table.empty(), "needs zone lines or a track_table");
  require(cylinders <= kMaxCylinders, "the zones have more than 2000000 cylinders");
  require(!model.seek_curve.empty(), "needs seek lines or a seek_table");
  require(model.surface_densities.empty() || model.surface_densities.size() == model.surfaces,
          "surface_densities needs one value for each surface");
}

DriveModel base_model(const std::vector<Setting>& settings, const std::string& path) {
  const auto base = std::ranges::find(settings, "base", &Setting::key);
  if (base == settings.end()) {
    if (std::ranges::find(settings, "rpm", &Setting::key) == settings.end()) {
      fail(EINVAL, "{}: a model file needs an rpm line or a base line", path);
    }
    return {};
  }
  std::optional<DriveModel> model = builtin_model(lower_case(base->value));
  if (!model) {
    base->reject(fmt::format("must be one of {}", listed(builtin_model_names())));
  }
  return *model;
}

void apply_option(DriveModel& model, std::string option) {
  if (option.find('=') == std::string::npos) {
    const Shorthand* shorthand = entry_named(kShorthands, lower_case(option));
    if (shorthand == nullptr) {
      std::vector<std::string_view> names(kShorthands.size());
      std::ranges::transform(kShorthands, names.begin(), &Shorthand::name);
      fail(EINVAL, "{}: no option '{}'; use KEY=VALUE or one of {}", model.name, option,
           listed(names));
    }
    option = shorthand->setting;
  }
  apply_setting(model, parse_setting({model.name, option}));
}

}  // namespace

DriveModel parse_model(std::string_view text, const std::string& path, const FileLocator& locate) {
  const std::vector<Setting> settings = parse_settings(text, path);
  DriveModel model = base_model(settings, path);
  model.name = path;
  std::set<std::string> seen;
  for (const Setting& setting : settings) {
    apply_line(model, setting, {path, locate}, seen.insert(setting.key).second);
  }
  check_model(model);
  return model;
}

DriveModel load_model(std::string_view spec, const FileLocator& locate) {
  const std::string name(spec);
  if (std::optional<DriveModel> model = builtin_model(lower_case(name))) {
    return *model;
  }
  std::error_code unreachable;
  if (const std::string path = located(name, locate); std::filesystem::exists(path, unreachable)) {
    return parse_model(read_text_file(path, kLargestModelBytes), name, locate);
  }
  const size_t plus = name.rfind('+');
  if (plus == std::string::npos) {
    fail(ENOENT, "'{}' is neither a model file nor a built-in model ({})", name,
         listed(builtin_model_names()));
  }
  DriveModel model = load_model(spec.substr(0, plus), locate);
  apply_option(model, name.substr(plus + 1));
  check_model(model);
  return model;
}

}  // namespace tracklfs::sim
