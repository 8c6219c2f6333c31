// How a volume is doing.
#include "control/handlers.hpp"
#include "control/journal_status.hpp"
#include "control/scrub_run.hpp"
#include "control/skipping.hpp"
#include "lfs/io/far_superblocks.hpp"
#include "lfs/io/fixed_area.hpp"
#include "maintenance/resize.hpp"
#include "raid/array.hpp"

namespace tracklfs::control {
namespace {

// A volume that nothing writes to has no commits, but shows the model that a mount would use.
journal::JournalStats journal_stats_of(const AdminRequest& request) {
  const lfs::Volume& volume = request.volume();
  if (const journal::Journal* journal = volume.journal(); journal != nullptr && request.mounted) {
    return journal->stats();
  }
  const journal::Calibration stored =
      stored_calibration_of(request).value_or(journal::Calibration{});
  if (!stored.skipping_pays || volume.options().journal == journal::JournalMode::kSequential) {
    return {.revolution = stored.revolution};
  }
  return {
      .mode = journal::JournalMode::kSkip, .revolution = stored.revolution, .curve = stored.curve};
}

Json commit_percentiles(const journal::JournalStats& stats) {
  if (stats.commits == 0) {
    return nullptr;
  }
  return {{"p50", to_milliseconds(stats.latency_p50)},
          {"p90", to_milliseconds(stats.latency_p90)},
          {"p99", to_milliseconds(stats.latency_p99)},
          {"max", to_milliseconds(stats.latency_max)}};
}

// A mounted volume's device is left alone, so that monitoring does not wake a sleeping disk.
void add_superblock_problems(const AdminRequest& request, std::vector<std::string>& problems) {
  if (request.mounted) {
    return;
  }
  std::vector<Sector> places =
      lfs::far_sectors_on(request.device.info(), lfs::load_superblock(request.device, false));
  places.insert(places.begin(), lfs::kSuperblockSectors.begin(), lfs::kSuperblockSectors.end());
  for (const Sector place : places) {
    if (!lfs::read_superblock(request.device, place)) {
      problems.push_back(fmt::format("the superblock at offset {} is damaged; run fsck.lfs -y",
                                     byte_offset(place)));
    }
  }
}

// The daemon looks too, but only now and then.
void look_for_pulled_members(device::BlockDevice& device) {
  if (raid::Array* array = raid::as_array(device)) {
    array->member_set().drop_detached();
  }
}

void clear_error_counts(const AdminRequest& request) {
  raid::Array* array = raid::as_array(request.device);
  if (array != nullptr ? !array->member_set().repairing() : !request.volume().is_writable()) {
    fail(EROFS, "{}: is read-only; remount it with -o rw to clear the counts",
         request.device.info().name);
  }
  if (array != nullptr) {
    array->member_set().clear_counts();
    return;
  }
  lfs::Volume& volume = request.volume();
  const std::lock_guard still_writable(volume.upkeep_mutex());
  volume.health().drive_errors().clear();
  if (volume.is_writable()) {
    volume.checkpoint(lfs::CheckpointReason::kRequest);
  }
}

// Of a single drive, or summed over an array's members.
raid::ErrorCounts error_counts_of(lfs::Volume& volume) {
  const raid::Array* array = raid::as_array(volume.device());
  if (array == nullptr) {
    const lfs::DriveErrorCounts counts = volume.health().drive_errors().counts();
    return {.read_errors = counts.read_errors, .repaired_blocks = counts.repaired_blocks};
  }
  raid::ErrorCounts sum;
  for (const raid::MemberStatus& member : array->members()) {
    sum.read_errors += member.read_errors;
    sum.repaired_blocks += member.repaired_blocks;
  }
  return sum;
}

// The drives that have had many errors, each in words.
std::vector<std::string> failing_drives_of(lfs::Volume& volume) {
  const raid::ErrorCounts counts = error_counts_of(volume);
  if (raid::as_array(volume.device()) != nullptr || counts.total() < raid::ErrorCounts::kMany) {
    return raid::failing_members_of(volume.device());
  }
  return {fmt::format("the drive may be failing: {} read errors, {} blocks repaired",
                      counts.read_errors, counts.repaired_blocks)};
}

Json cache_status(lfs::Volume& volume) {
  const lfs::CacheUsage usage = volume.cache_usage();
  return {{"cache_bytes", volume.options().cache_bytes},
          {"cache_used_bytes", usage.used_bytes},
          {"idle_cache_bytes", usage.idle_limit_bytes},
          {"idle_cache_used_bytes", usage.idle_used_bytes},
          {"read_ahead_bytes", volume.limits().read_ahead_bytes}};
}

}  // namespace

Json handle_stat(const AdminRequest& request) {
  look_for_pulled_members(request.device);
  lfs::Volume& volume = request.volume();

  update_usage(volume);
  const lfs::Superblock& super = volume.superblock();
  const lfs::Totals totals = volume.totals();
  const lfs::SpaceUsage space = volume.space();
  const journal::JournalStats journal = journal_stats_of(request);
  const double revolution = to_seconds(journal.revolution);
  const raid::ErrorCounts errors = error_counts_of(volume);
  const lfs::JournalHome& home = volume.journal_home();
  Json stat{
      {"device", request.device.info().name},
      {"emulated", request.device.info().emulated},
      {"mounted", request.mounted},
      {"read_only", request.mounted && !volume.is_writable()},
      {"label", super.label_text()},
      {"uuid", super.uuid_text()},
      {"format_version", super.version.value()},
      {"metadata_copies", volume.shape().has_twins() ? 2 : 1},
      {"volume_bytes", volume.shape().volume_sectors * kSectorBytes},
      {"unused_bytes", maintenance::unused_bytes(volume)},
      {"total_bytes", space.total_blocks * kBlockBytes},
      {"available_bytes", space.available_blocks * kBlockBytes},
      {"root_reserve_bytes", space.reserved_blocks * kBlockBytes},
      {"snapshot_count", volume.snapshots().list().size()},
      {"snapshot_bytes", space.snapshot_blocks * kBlockBytes},
      {"compression",
       lfs::format_compression(volume.compression().or_else({lfs::Compression::Method::kOff}))},
      {"data_bytes", totals.data_blocks * kBlockBytes},
      {"compression_saved_bytes", space.saved_blocks * kBlockBytes},
      {"inodes", space.used_inodes},
      {"segment_count", totals.segments.value()},
      {"segment_bytes", totals.segment_sectors * kSectorBytes},
      {"live_bytes", totals.live_sectors * kSectorBytes},
      {"empty_bytes", totals.empty_blocks * kBlockBytes},
      {"aligned_bytes", totals.aligned_sectors * kSectorBytes},
      {"aligned_share", ratio(totals.aligned_sectors.value(), totals.segment_sectors.value())},
      {"rpm", revolution > 0 ? Json(std::lround(60 / revolution)) : Json()},
      {"journal_region_bytes", home.region().extent.bytes()},
      {"journal_device", home.is_on_own_drive() ? Json(home.device().info().name) : Json()},
      {"journal_mode", journal.mode == journal::JournalMode::kSkip ? "skip" : "sequential"},
      {"satellites", home.is_on_own_drive() ? 0 : super.journal_region().satellites.size()},
      {"usable_satellites", request.mounted ? Json(journal.satellites) : Json()},
      {"commits", journal.commits},
      {"satellite_commits", journal.satellite_commits},
      {"commit_latency_ms", commit_percentiles(journal)},
      {"missed_revolutions", journal.missed_revolutions},
      {"degraded", raid::degradation_of(request.device).has_value()},
      {"read_errors", errors.read_errors},
      {"repaired_blocks", errors.repaired_blocks},
      {"members", members_of(request.device)},
  };
  stat.update(skipping_status(request));
  stat.update(scrub_status(volume));
  if (request.mounted) {
    stat.update(cache_status(volume));
  }
  return stat;
}

Json handle_health(const AdminRequest& request) {
  look_for_pulled_members(request.device);
  if (request.arguments.contains("clear_errors")) {
    clear_error_counts(request);
  }
  lfs::Volume& volume = request.volume();
  const lfs::Health& health = volume.health();
  std::vector<std::string> problems = volume.replayed().problems;
  if (health.failed()) {
    problems.push_back("it has turned read-only: " + health.failure());
  }
  if (health.damaged_blocks() > 0) {
    problems.push_back(fmt::format("damaged blocks met since the last clean scrub or check: {}",
                                   health.damaged_blocks()));
  }
  const uint64_t bad_copies = volume.twins().bad_copies();
  if (bad_copies > 0) {
    problems.push_back(fmt::format("blocks of metadata with only one good copy: {}", bad_copies));
  }
  if (health.lost_write_bytes() > 0) {
    problems.push_back(fmt::format(
        "bytes written through mappings and lost since the mount: {}; the log names the files",
        health.lost_write_bytes()));
  }
  add_superblock_problems(request, problems);
  if (lfs::is_badly_truncated(volume.shape(), request.device.info())) {
    problems.push_back(lfs::describe_truncation(volume.shape(), request.device.info()));
  }
  const std::optional<std::string> degradation = raid::degradation_of(request.device);
  if (degradation) {
    problems.push_back(*degradation);
  }
  if (!request.device.is_attached()) {
    problems.emplace_back("the drive has been disconnected");
  }
  const std::optional<std::string> journal_failure = journal_device_failure(volume);
  if (journal_failure) {
    problems.push_back(*journal_failure);
  }
  const std::vector<std::string> failing = failing_drives_of(volume);
  problems.insert(problems.end(), failing.begin(), failing.end());
  Json result{{"healthy", problems.empty()},
              {"failed", health.failed()},
              {"degraded", degradation.has_value()},
              {"journal_device_failed", journal_failure.has_value()},
              {"failing_members", failing.size()},
              {"damaged_blocks", health.damaged_blocks()},
              {"bad_copies", bad_copies},
              {"twins_incomplete", volume.twins().has_singles()},
              {"lost_write_bytes", health.lost_write_bytes()},
              {"warnings", skipping_warnings(request)},
              {"problems", problems}};
  result.update(scrub_status(volume));
  return result;
}

Json handle_commit_timing(const AdminRequest& request) {
  const journal::JournalStats stats = journal_stats_of(request);
  Json timing{{"curve", Json::array()}, {"histogram", Json::array()}};
  for (const journal::SkipCurvePoint& point : stats.curve) {
    timing["curve"].push_back(
        {{"skip_bytes", point.skip_bytes}, {"ms", to_milliseconds(point.service_time)}});
  }
  for (const journal::LatencyBucket& bucket : stats.latency_histogram) {
    timing["histogram"].push_back(
        {{"below_ms", to_milliseconds(bucket.below)}, {"commits", bucket.commits}});
  }
  return timing;
}

}  // namespace tracklfs::control
