#include "lfs/mkfs.hpp"

#include <algorithm>
#include <bit>

#include "base/quantity.hpp"
#include "lfs/drive_speeds.hpp"
#include "lfs/format/checksum.hpp"
#include "lfs/format/satellites.hpp"
#include "lfs/io/far_superblocks.hpp"
#include "lfs/io/fixed_area.hpp"
#include "lfs/io/stripes.hpp"
#include "lfs/log/cutter.hpp"
#include "lfs/raw_access.hpp"
#include "lfs/tables/inode_table.hpp"

namespace tracklfs::lfs {
namespace {

// Reserves and open segments are counted in segments, so a small volume needs many of them.
uint64_t default_segment_bytes(uint64_t device_bytes) {
  if (device_bytes < 4 * kGiB) {
    return std::clamp(std::bit_floor(device_bytes / 1024), 64 * kKiB, 512 * kKiB);
  }
  return device_bytes > kTiB ? 2 * kMiB : kMiB;
}

void check_option_range(std::string_view what, std::optional<uint64_t> bytes, uint64_t low,
                        uint64_t high) {
  if (bytes && (*bytes < low || *bytes > high)) {
    fail(EINVAL, "the {} size must be between {} and {}", what, format_size(low),
         format_size(high));
  }
}

// The first track boundary at or after `sector`, if one is near, and else `sector`.
Sector boundary_from(Sector sector, const geom::TrackMap& tracks, uint64_t unit_sectors) {
  const std::optional<Extent> track = tracks.track_at(sector);
  const bool inside = track && track->start != sector && track->bytes() <= kMaxSegmentBytes;
  return {round_up((inside ? track->end() : sector).value, unit_sectors)};
}

// A page has room for 127 segments. Tracks that are not yet known may be under half as long as
// the outer ones.
uint64_t choose_page_sectors(const Superblock& super, const geom::TrackMap& tracks) {
  static constexpr uint64_t kMinCountedRun = 4;
  uint64_t shortest = UINT64_MAX;
  uint64_t longest = super.fixed_segment_sectors;
  for (const geom::TrackRun& run : tracks.runs()) {
    longest = std::max(longest, run.track_sectors);
    shortest = run.tracks >= kMinCountedRun ? std::min(shortest, run.track_sectors) : shortest;
  }
  if (tracks.empty()) {
    return 120 * super.fixed_segment_sectors;
  }
  const bool nearly_complete = tracks.known_sectors() + 16 * longest >=
                               Sector{super.volume_sectors} - super.journal_region().extent.end();
  if (shortest == UINT64_MAX || !nearly_complete) {
    shortest = std::min<uint64_t>(shortest / 2, super.fixed_segment_sectors);
  }
  return std::clamp(std::max(100 * shortest, longest), 100 * kMinSegmentBytes / kSectorBytes,
                    100 * kMaxSegmentBytes / kSectorBytes);
}

// On a disk of which no track is known, what passes in one revolution stands for a track. So the
// pages have room for the tracks that lfsctl align may find later.
void shorten_pages_for_unknown_tracks(Superblock& super) {
  const double revolution = to_seconds(Duration(super.revolution_nanoseconds.value()));
  const auto track_bytes = static_cast<uint64_t>(
      revolution * static_cast<double>(super.streaming_bytes_per_second.value()));
  const uint64_t page_sectors = 100 * (std::max(track_bytes / 2, kMinSegmentBytes) / kSectorBytes);
  super.page_sectors =
      std::clamp<uint64_t>(page_sectors, super.fixed_segment_sectors, super.page_sectors);
}

// Satellites, with the tracks that they touch, take up to a 64th of a small volume. Its journal
// gives that up, so that its files need not.
uint64_t choose_journal_bytes(uint64_t device_bytes, const Superblock& super,
                              const FormatOptions& options) {
  const bool expects_satellites =
      suits_satellites(super) && options.satellites.value_or(!options.tracks.empty());
  return options.journal_bytes.value_or(
      default_journal_bytes(expects_satellites ? device_bytes / 2 : device_bytes));
}

Superblock lay_out(const device::DeviceInfo& info, const FormatOptions& options,
                   const geom::TrackMap& cut_by) {
  const uint64_t unit = std::clamp(info.physical_sector_bytes, options.sector_bytes, kBlockBytes);
  const uint64_t unit_sectors = unit / kSectorBytes;
  const uint64_t segment = options.segment_bytes.value_or(default_segment_bytes(info.size_bytes));
  Superblock super{.magic = kSuperblockMagic, .version = kFormatVersion};
  super.mark.set();
  super.write_unit_bytes = static_cast<uint32_t>(unit);
  super.write_granule_bytes =
      static_cast<uint32_t>(info.mirrored_bytes > 0 ? info.write_granule_bytes : unit);
  super.volume_sectors =
      round_down(std::min(info.whole().sectors, kMaxVolumeSectors), unit_sectors);
  super.fixed_segment_sectors = static_cast<uint32_t>(round_down(segment, unit) / kSectorBytes);
  super.set_label(options.label);
  super.compatible_features |= kFeatureBirthTimes | kFeatureMayPackXattrs;
  // An array keeps its fixed area away from the start of its members.
  if (options.far_superblocks && info.mirrored_bytes == 0) {
    super.read_only_features |= kFeatureFarSuperblocks;
  }

  Sector start = kFixedAreaEnd;
  Sector end = sector_at(info.mirrored_bytes);
  if (info.mirrored_bytes > 0) {
    super.incompatible_features = kFeatureArray;
  } else {
    super.read_only_features |= options.twins ? kFeatureTwins : 0;
    const uint64_t journal = choose_journal_bytes(info.size_bytes, super, options);
    start = boundary_from(start, options.tracks, unit_sectors);
    end = boundary_from(start + journal / kSectorBytes, options.tracks, unit_sectors);
  }
  super.journal_start = start.value;
  super.journal_sectors = end - start;
  if (end.value >= super.volume_sectors) {
    fail(EINVAL, "{}: the journal leaves no room on a device of {}", info.name,
         format_size(info.size_bytes));
  }
  super.page_sectors = choose_page_sectors(super, cut_by);
  return super;
}

void check_segment_count(const device::DeviceInfo& info, const Superblock& super,
                         const geom::TrackMap& cut_by) {
  uint64_t longest = cut_by.empty() ? super.fixed_segment_sectors.value() : 0;
  for (const geom::TrackRun& run : cut_by.runs()) {
    longest = std::max(longest, std::min(run.track_sectors, kMaxSegmentBytes / kSectorBytes));
  }
  const Extent area = super.shape().segment_area;
  const uint64_t needed = least_segment_area_bytes(longest);
  if (area.bytes() < needed) {
    fail(EINVAL, "{}: {} is too small; with this journal and segments of {}, a volume needs {}",
         info.name, format_size(info.size_bytes), format_size(longest * kSectorBytes),
         format_size(byte_offset(area.start) + needed));
  }
}

const geom::TrackMap& tracks_to_cut_by(const FormatOptions& options) {
  static const geom::TrackMap kNone;
  return options.segment_bytes ? kNone : options.tracks;
}

void name_volume(Superblock& super, Clock& clock, const FormatOptions& options) {
  Random seeded(options.seed.value_or(0));
  const auto draw = [&] { return options.seed ? seeded.next() : entropy(); };
  super.identity = draw();
  super.hash_seed = draw();
  super.created_seconds = clock.calendar().seconds;
  super.uuid = options.uuid.value_or(random_uuid(draw));
}

void note_media_rates(Superblock& super, const geom::TrackMap& tracks) {
  const uint64_t zones = super.zone_track_sectors.size();
  for (uint64_t zone = 0; zone < zones; ++zone) {
    const Sector middle{super.volume_sectors / (2 * zones) * (2 * zone + 1)};
    super.zone_track_sectors[zone] =
        static_cast<uint32_t>(tracks.track_at(middle).value_or(Extent{}).sectors);
  }
}

void fill_usage_table(Volume& volume, const geom::TrackMap& cut_by, const Progress& progress) {
  const RawAccess raw(volume);
  const Superblock& super = volume.superblock();
  SegmentCutter cutter(super, cut_by, super.shape().segment_area);
  for (uint64_t page = 0; page < super.shape().usage_pages; ++page) {
    if (!carry_on(progress, page, super.shape().usage_pages)) {
      fail(EINTR, "{}: interrupted; the device holds no volume", volume.device().info().name);
    }
    std::vector<SegmentEntry> segments = cutter.cut_before({(page + 1) * super.page_sectors});
    segments.resize(std::min(segments.size(), kSegmentsPerPage));
    raw.store.transact([&](Irreversible& tx) { raw.usage.recut(tx, page, segments); });
    raw.limit_dirty_metadata();
  }
}

void make_root(Volume& volume, const FormatOptions& options) {
  RawAccess(volume).store.transact([&](Transaction& tx) {
    Inode& root = InodeTable(tx).allocate({kRootInode, 1});
    root.mode = S_IFDIR | 0755;
    root.links = 2;
    root.uid = options.uid;
    root.gid = options.gid;
    root.parent = kRootInode.value;
    root.atime = root.mtime = root.ctime = DiskTime::of(volume.clock().calendar());
    root.btime = ShortTime::of(root.ctime.value());
  });
}

// Where noise has hidden the rotation from the journal, known tracks vouch for it.
bool wants_satellites(const Superblock& super, const FormatOptions& options,
                      const journal::Calibration& calibration) {
  const bool rotates =
      calibration.revolution > Duration::zero() ||
      (calibration.verdict == journal::Verdict::kTooNoisy && !options.tracks.empty());
  return options.satellites.value_or(rotates && suits_satellites(super));
}

FormatResult write_volume(device::BlockDevice& device, Clock& clock, const FormatOptions& options) {
  check_format(device.info(), options);
  const geom::TrackMap& cut_by = tracks_to_cut_by(options);
  Superblock super = lay_out(device.info(), options, cut_by);
  name_volume(super, clock, options);
  note_media_rates(super, options.tracks);

  // The old superblocks go first and the new ones come last, so half a volume is never one.
  erase_far_superblocks(device);
  device.write(Sector{0}, AlignedBuffer::zeroed(byte_offset(kFixedAreaEnd)).bytes());
  device.flush();
  const journal::Calibration calibration =
      journal::format_journal(device, clock, super.journal_region());
  if (wants_satellites(super, options, calibration)) {
    super.incompatible_features |= kFeatureSatellites;
    journal::format_satellites(device, clock, super.journal_region());
  }
  note_drive_speeds(super, device, clock, calibration);
  if (cut_by.empty() && calibration.revolution > Duration::zero()) {
    shorten_pages_for_unknown_tracks(super);
  }
  set_checksum(std::as_writable_bytes(std::span(&super, 1)));

  const CheckpointRecord nothing{.magic = kCheckpointMagic,
                                 .identity = super.identity,
                                 .next_partial_sequence = 1,
                                 .journal_nonce = super.identity,
                                 .all_twinned = super.shape().has_twins() ? 1U : 0U};
  Volume volume(device, clock, {}, super, nothing);

  fill_usage_table(volume, cut_by, options.progress);
  make_root(volume, options);
  volume.checkpoint(CheckpointReason::kRequest);
  volume.meter().reset();
  volume.checkpoint(CheckpointReason::kClose);
  update_superblocks(device, super);
  return {super, volume.totals(), volume.space(), calibration};
}

}  // namespace

uint64_t default_journal_bytes(uint64_t device_bytes) {
  return std::clamp(round_down(device_bytes / 32, kMiB), kMinJournalBytes, 128 * kMiB);
}

uint64_t least_segment_area_bytes(uint64_t longest_segment_sectors) {
  return std::max(kMinSegments * longest_segment_sectors * kSectorBytes, kMinVolumeBytes / 2);
}

void check_label(std::string_view label) {
  if (label.size() > kMaxLabelBytes) {
    fail(EINVAL, "the label has {} bytes, and may have {}", label.size(), kMaxLabelBytes);
  }
}

void check_format_options(const FormatOptions& options) {
  check_label(options.label);
  if (options.sector_bytes != kSectorBytes && options.sector_bytes != kBlockBytes) {
    fail(EINVAL, "the sector size must be {} or {}", kSectorBytes, kBlockBytes);
  }
  check_option_range("segment", options.segment_bytes, kMinSegmentBytes, kMaxSegmentBytes);
  check_option_range("journal", options.journal_bytes, kMinJournalBytes, kMaxJournalBytes);
}

void check_format(const device::DeviceInfo& device, const FormatOptions& options) {
  check_format_options(options);
  device::require_fit_to_format(device);
  if (device.size_bytes < kMinVolumeBytes) {
    fail(EINVAL, "{}: {} is too small; a volume needs {}", device.name,
         format_size(device.size_bytes), format_size(kMinVolumeBytes));
  }
  if (device.logical_sector_bytes > kBlockBytes) {
    fail(EINVAL, "{}: sectors of more than {} bytes are not supported", device.name, kBlockBytes);
  }
  if (device.mirrored_bytes > 0 && options.segment_bytes) {
    fail(EINVAL, "{}: an array's segments are its stripes, so their size cannot be chosen",
         device.name);
  }
  const geom::TrackMap& cut_by = tracks_to_cut_by(options);
  check_segment_count(device, lay_out(device, options, cut_by), cut_by);
}

FormatResult format_volume(device::BlockDevice& device, Clock& clock,
                           const FormatOptions& options) {
  if (device.info().mirrored_bytes == 0) {
    return write_volume(device, clock, options);
  }
  FormatOptions striped = options;
  const Sector start = sector_at(device.info().mirrored_bytes);
  striped.tracks = list_stripes(device, {start, device.info().whole().end() - start});
  return write_volume(device, clock, striped);
}

}  // namespace tracklfs::lfs
