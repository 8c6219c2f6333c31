#include "control/skipping.hpp"

#include <list>

#include "device/write_cache.hpp"
#include "journal/verdict.hpp"
#include "maintenance/housekeeper.hpp"
#include "maintenance/recalibrator.hpp"
#include "raid/array.hpp"

namespace tracklfs::control {
namespace {

// Those in use, or else the one that is stored, if any.
std::vector<journal::Calibration> calibrations_of(const AdminRequest& request) {
  if (const journal::Journal* journal = request.volume().journal()) {
    return journal->calibrations();
  }
  const std::optional<journal::Calibration> stored = stored_calibration_of(request);
  return stored ? std::vector{*stored} : std::vector<journal::Calibration>{};
}

// A commit waits for every mirror.
journal::Calibration slowest_of(const std::vector<journal::Calibration>& calibrations) {
  return std::ranges::max(calibrations, {}, &journal::Calibration::skipped_commit);
}

bool may_skip(const lfs::Volume& volume) {
  return volume.options().journal == journal::JournalMode::kSkip;
}

Json cache_json(device::BlockDevice& drive) {
  const std::optional<device::CacheSettings> settings =
      device::write_cache_of(drive)->cache_settings();
  return {{"write_cache", settings ? Json(settings->write_cache) : Json()},
          {"fua", settings ? Json(settings->fua) : Json()}};
}

Json measurement_json(device::BlockDevice& drive, const journal::Calibration& calibration) {
  const double revolution = to_seconds(calibration.revolution);
  Json measurement{
      {"device", drive.info().name},
      {"verdict", journal::verdict_key(calibration.verdict)},
      {"explanation", journal::verdict_text(calibration)},
      {"noisy", calibration.noisy},
      {"rpm", revolution > 0 ? Json(std::lround(60 / revolution)) : Json()},
      {"sequential_commit_ms", to_milliseconds(calibration.sequential_commit)},
      {"skipped_commit_ms",
       calibration.skipping_pays ? Json(to_milliseconds(calibration.skipped_commit)) : Json()},
  };
  measurement.update(cache_json(drive));
  return measurement;
}

Json measure_drives(const AdminRequest& request) {
  lfs::Volume& volume = request.volume();
  const std::vector<journal::Calibration> measured =
      maintenance::calibrate_now(volume, request.housekeeper().cleaner(), request.progress);
  const std::vector<device::BlockDevice*> drives = volume.journal_home().device().mirrors();
  raid::Array* array = raid::as_array(volume.journal_home().device());
  Json measurements = Json::array();
  for (size_t index = 0; index < std::min(drives.size(), measured.size()); ++index) {
    if (array == nullptr || array->member_set().writable(index)) {
      measurements.push_back(measurement_json(*drives[index], measured[index]));
    }
  }
  return measurements;
}

Json measure_with_caches_switched(const AdminRequest& request) {
  std::vector<std::shared_ptr<device::WriteCache>> caches;
  std::list<device::ScopedWriteCache> switches;
  for (device::BlockDevice* drive : request.volume().journal_home().device().mirrors()) {
    device::WriteCache& cache = *caches.emplace_back(device::write_cache_of(*drive));
    switches.emplace_back(cache,
                          !cache.cache_settings().value_or(device::CacheSettings{}).write_cache);
  }
  return measure_drives(request);
}

}  // namespace

std::optional<journal::Calibration> stored_calibration_of(const AdminRequest& request) {
  const lfs::JournalHome& home = request.volume().journal_home();
  const auto read = [&] { return journal::stored_calibration(home.device(), home.region()); };
  if (!request.mounted) {
    return read();
  }
  AdminMemory& memory = request.memory;
  std::call_once(memory.calibration_read, [&] { memory.stored_calibration = read(); });
  return memory.stored_calibration;
}

Json skipping_status(const AdminRequest& request) {
  lfs::Volume& volume = request.volume();
  const std::vector<journal::Calibration> calibrations = calibrations_of(request);
  Json status = cache_json(*volume.journal_home().device().mirrors().front());
  status["skip_model_in_doubt"] = std::ranges::any_of(calibrations, &journal::Calibration::noisy);
  const auto set = [&](std::string_view verdict, Json reason) {
    status["skipping"] = verdict;
    status["skipping_off_because"] = std::move(reason);
  };
  if (!may_skip(volume)) {
    set("switched_off", "it is mounted with journal=sequential");
  } else if (calibrations.empty()) {
    set("unmeasured", "no skip model can be read; the next writable mount measures one");
  } else if (std::ranges::any_of(calibrations, &journal::Calibration::skipping_pays)) {
    set(journal::verdict_key(journal::Verdict::kSkippingPays), nullptr);
  } else {
    const journal::Calibration slowest = slowest_of(calibrations);
    set(journal::verdict_key(slowest.verdict), journal::verdict_text(slowest));
  }
  return status;
}

std::vector<std::string> skipping_warnings(const AdminRequest& request) {
  lfs::Volume& volume = request.volume();
  // A read-only mount makes no commits, and its drive may be asleep.
  if (!may_skip(volume) || (request.mounted && !volume.is_writable())) {
    return {};
  }
  const bool has_rotated =
      !volume.journal_home().is_on_own_drive() &&
      (volume.superblock().revolution_nanoseconds > 0 || volume.totals().aligned_sectors > 0);
  for (const journal::Calibration& calibration : calibrations_of(request)) {
    if (calibration.lost || (has_rotated && calibration.verdict == journal::Verdict::kTooNoisy)) {
      return {fmt::format(
          "journal skipping {}, so fsync is slow ({}); run lfsctl calibrate while "
          "the drive is idle",
          calibration.lost ? "has been lost" : "is off", journal::verdict_text(calibration))};
    }
  }
  return {};
}

Json handle_calibrate(const AdminRequest& request) {
  Json result;
  // The setting that stays comes last, so that its model does too.
  if (request.arguments.value("both_caches", false)) {
    result["with_cache_switched"] = measure_with_caches_switched(request);
  }
  result["drives"] = measure_drives(request);
  result["measured"] = std::ranges::none_of(
      result["drives"], [](const Json& drive) { return drive.at("noisy").get<bool>(); });
  const bool skips = request.volume().journal()->stats().mode == journal::JournalMode::kSkip;
  result["journal_mode"] = skips ? "skip" : "sequential";
  return result;
}

}  // namespace tracklfs::control
