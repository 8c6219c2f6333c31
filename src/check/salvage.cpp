#include "check/salvage.hpp"

#include <algorithm>
#include <map>

#include "base/aligned_buffer.hpp"
#include "lfs/format/summary.hpp"
#include "lfs/io/stripes.hpp"
#include "lfs/log/cutter.hpp"

namespace tracklfs::check {
namespace {

// The device may be shorter than its volume.
Extent part_on(const device::BlockDevice& device, Extent range) {
  const Sector end = std::clamp(device.info().whole().end(), range.start, range.end());
  return {range.start, end - range.start};
}

// A torn sector may lie right beside a summary or a checkpoint's copy.
void read_sector_by_sector(device::BlockDevice& device, Sector start, MutableBytes data) {
  const uint64_t unit = device.info().physical_sector_bytes;
  zero_bytes(data);
  AlignedBuffer buffer(unit);
  for (uint64_t done = 0; unit < data.size() && done + unit <= data.size(); done += unit) {
    device::IoRequest request =
        device::IoRequest::read(start + done / kSectorBytes, buffer.bytes());
    device.execute(request);
    if (request.error == 0) {
      copy_bytes(data.subspan(done), buffer.bytes());
    }
  }
}

// What cannot be read is zeros.
void read_what_is_left(device::BlockDevice& device, Sector start, MutableBytes data) {
  device::IoRequest request = device::IoRequest::read(start, data);
  device.execute(request);
  if (request.error == 0) {
    return;
  }
  if (data.size() <= kBlockBytes) {
    read_sector_by_sector(device, start, data);
    return;
  }
  const uint64_t half = round_up(data.size() / 2, kBlockBytes);
  read_what_is_left(device, start, data.first(half));
  read_what_is_left(device, start + half / kSectorBytes, data.subspan(half));
}

// Calls visit(sector, bytes) at each write unit, with `lookahead_bytes` unless the range ends
// first.
template <typename Visit>
void sweep(device::BlockDevice& device, const lfs::Superblock& super, Extent range,
           uint64_t lookahead_bytes, const Progress& progress, const Visit& visit) {
  static constexpr uint64_t kStrideBytes = 4 * kMiB;
  AlignedBuffer buffer(
      round_up(std::min(kStrideBytes, range.bytes()) + lookahead_bytes, kBlockBytes));
  for (Sector start = range.start; start < range.end(); start += kStrideBytes / kSectorBytes) {
    if (!carry_on(progress, start - range.start, range.sectors)) {
      fail(EINTR, "{}: interrupted", device.info().name);
    }
    const MutableBytes bytes =
        buffer.bytes().first(std::min(buffer.size(), (range.end() - start) * kSectorBytes));
    read_what_is_left(device, start, bytes);
    for (uint64_t offset = 0; offset < std::min(kStrideBytes, bytes.size());
         offset += super.write_unit_bytes) {
      visit(start + offset / kSectorBytes, bytes.subspan(offset));
    }
  }
}

// By their starts. Where segments were cut anew, the later summary is right.
std::map<Sector, Extent> segments_in_summaries(device::BlockDevice& device,
                                               const lfs::Superblock& super, Extent range,
                                               uint64_t longest, const Progress& progress) {
  std::multimap<uint64_t, Extent, std::greater<>> by_sequence;
  sweep(device, super, range, lfs::summary_sectors_for(longest, super) * kSectorBytes, progress,
        [&](Sector sector, Bytes bytes) {
          const auto summary = lfs::parse_summary(bytes, {sector, range.end() - sector}, super);
          if (summary && range.contains(summary->segment) && summary->segment.sectors <= longest &&
              summary->segment.bytes() >= lfs::kMinSegmentBytes) {
            by_sequence.emplace(summary->sequence, summary->segment);
          }
        });
  std::map<Sector, Extent> segments;
  for (const auto& [sequence, segment] : by_sequence) {
    const auto after = segments.lower_bound(segment.end());
    if (after == segments.begin() || !std::prev(after)->second.overlaps(segment)) {
      segments.emplace(segment.start, segment);
    }
  }
  return segments;
}

// Summaries and checkpoint records both have their volume's identity after their magic. This is a
// superblock under which the one in `bytes` parses, whichever volume's it is.
lfs::Superblock owner_of_record(Bytes bytes) {
  return {.identity = view_as<lfs::CheckpointRecord>(bytes).identity,
          .volume_sectors = lfs::kMaxVolumeSectors};
}

// mklfs writes the first segment, so what is there is never an earlier volume's.
bool starts_with_foreign_summary(device::BlockDevice& device, const lfs::Superblock& super) {
  const Extent area = part_on(device, super.shape().segment_area);
  if (area.sectors < kSectorsPerBlock) {
    return false;
  }
  const lfs::Block block = read_unverified(device, area.start);
  const lfs::Superblock other = owner_of_record(block);
  return other.identity != super.identity && lfs::parse_summary(block, area, other);
}

struct FoundRecord {
  lfs::CheckpointRecord record;
  Sector place;
};

void keep_if_recent(std::vector<FoundRecord>& newest, const FoundRecord& found) {
  static constexpr size_t kMaxKept = 4;
  newest.push_back(found);
  std::ranges::stable_sort(newest, std::greater(), [](const FoundRecord& each) {
    return std::pair(each.record.generation.value(), each.record.written_seconds.value());
  });
  newest.resize(std::min(newest.size(), kMaxKept));
}

}  // namespace

LoggedCheckpoints find_logged_checkpoints(device::BlockDevice& device, const lfs::Superblock& super,
                                          const TwinTest& is_twin, const Progress& progress) {
  std::vector<FoundRecord> in_place;
  std::vector<FoundRecord> elsewhere;
  int64_t latest_foreign = INT64_MIN;
  uint64_t latest_generation = 0;
  const Extent area = part_on(device, super.shape().segment_area);
  const uint64_t longest_summary =
      lfs::summary_sectors_for(lfs::kMaxSegmentBytes / kSectorBytes, super);
  sweep(device, super, area, longest_summary * kSectorBytes, progress, [&](Sector at, Bytes bytes) {
    if (bytes.size() < kBlockBytes) {
      return;
    }
    const bool is_in_place = view_as<lfs::CheckpointRecord>(bytes).log_copy == at.value;
    if (const auto summary = lfs::parse_summary(bytes, {at, area.end() - at}, super)) {
      latest_generation = std::max<uint64_t>(latest_generation, summary->generation);
    } else if (const auto record = lfs::parse_checkpoint(bytes, super)) {
      keep_if_recent(is_in_place ? in_place : elsewhere, {*record, at});
    } else if (is_in_place) {
      if (const auto foreign = lfs::parse_checkpoint(bytes, owner_of_record(bytes))) {
        latest_foreign = std::max<int64_t>(latest_foreign, foreign->written_seconds);
      }
    }
  });
  for (const FoundRecord& twin : elsewhere) {
    const auto is_same = [&](const FoundRecord& other) {
      return other.record.checksum == twin.record.checksum;
    };
    if (std::ranges::none_of(in_place, is_same) && is_twin(twin.record, twin.place)) {
      keep_if_recent(in_place, twin);
    }
  }
  std::vector<lfs::CheckpointRecord> found(in_place.size());
  std::ranges::transform(in_place, found.begin(), &FoundRecord::record);
  // A crash may abandon a checkpoint, whose number the next mount uses again, with a new nonce.
  if (found.size() >= 3 && found[0].generation == found[1].generation &&
      found[2].generation < found[0].generation &&
      found[0].journal_nonce == found[2].journal_nonce) {
    std::swap(found[0], found[1]);
  }
  const int64_t last_sign = found.empty() ? super.created_seconds : found[0].written_seconds;
  // The generation after the newest may be one that a crash cut short, but it had no successor.
  return {found, latest_foreign > last_sign || starts_with_foreign_summary(device, super),
          !found.empty() && latest_generation > uint64_t{found[0].generation} + 1};
}

std::vector<lfs::Summary> find_summaries(device::BlockDevice& device, const lfs::Superblock& super,
                                         Extent segment) {
  std::vector<lfs::Summary> summaries;
  const Extent range = part_on(device, segment);
  if (range != segment) {
    return summaries;
  }
  sweep(device, super, range, lfs::summary_sectors_for(range.sectors, super) * kSectorBytes, {},
        [&](Sector sector, Bytes bytes) {
          if (auto summary = lfs::parse_summary(bytes, {sector, range.end() - sector}, super)) {
            summaries.push_back(std::move(*summary));
          }
        });
  return summaries;
}

std::vector<std::byte> read_unverified(device::BlockDevice& device, Extent extent) {
  const Extent wide = extent.widened_to(device.info().logical_sector_bytes);
  AlignedBuffer buffer(wide.bytes());
  read_what_is_left(device, wide.start, buffer.bytes());
  const Bytes bytes =
      buffer.bytes().subspan((extent.start - wide.start) * kSectorBytes, extent.bytes());
  return {bytes.begin(), bytes.end()};
}

lfs::Block read_unverified(device::BlockDevice& device, Sector sector) {
  return view_as<lfs::Block>(read_unverified(device, Extent{sector, kSectorsPerBlock}));
}

std::vector<lfs::SegmentEntry> find_segments(device::BlockDevice& device,
                                             const lfs::Superblock& super, Extent range,
                                             uint64_t longest_sectors, const Progress& progress) {
  range = part_on(device, range);
  const uint64_t longest = std::min<uint64_t>(longest_sectors, super.page_sectors);
  // An array's segments must be its stripes. Elsewhere tracks affect only speed.
  const geom::TrackMap stripes = lfs::list_stripes(device, range);
  std::vector<lfs::SegmentEntry> segments;
  Sector next = range.start;
  // The reserves are counted in the longest segment, so a longer one could leave no room to clean.
  lfs::Superblock bounded = super;
  bounded.fixed_segment_sectors = static_cast<uint32_t>(std::clamp<uint64_t>(
      longest, lfs::kMinSegmentBytes / kSectorBytes, super.fixed_segment_sectors));
  const auto cut_until = [&](Sector end) {
    std::ranges::copy(lfs::SegmentCutter(bounded, stripes, {next, end - next}).cut_before(end),
                      std::back_inserter(segments));
  };
  if (stripes.empty()) {
    for (const auto& [start, segment] :
         segments_in_summaries(device, super, range, longest, progress)) {
      cut_until(start);
      segments.push_back({.start = start.value, .sectors = static_cast<uint32_t>(segment.sectors)});
      next = segment.end();
    }
  }
  cut_until(range.end());
  return segments;
}

}  // namespace tracklfs::check
