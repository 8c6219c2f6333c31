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
  AlignedBuffer buffer(kStrideBytes + round_up(lookahead_bytes, kBlockBytes));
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

}  // namespace

std::vector<lfs::CheckpointRecord> find_logged_checkpoints(device::BlockDevice& device,
                                                           const lfs::Superblock& super,
                                                           const Progress& progress) {
  static constexpr size_t kMaxKept = 4;
  std::vector<lfs::CheckpointRecord> found;
  const auto age = [](const lfs::CheckpointRecord& record) {
    return std::pair(record.generation.value(), record.written_seconds.value());
  };
  sweep(device, super, part_on(device, super.shape().segment_area), kBlockBytes, progress,
        [&](Sector at, Bytes bytes) {
          const auto record =
              bytes.size() >= kBlockBytes ? lfs::parse_checkpoint(bytes, super) : std::nullopt;
          if (record && record->log_copy == at.value) {
            found.push_back(*record);
            std::ranges::stable_sort(found, std::greater(), age);
            found.resize(std::min(found.size(), kMaxKept));
          }
        });
  // A crash may abandon a checkpoint, whose number the next mount uses again, with a new nonce.
  if (found.size() >= 3 && found[0].generation == found[1].generation &&
      found[2].generation < found[0].generation &&
      found[0].journal_nonce == found[2].journal_nonce) {
    std::swap(found[0], found[1]);
  }
  return found;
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
  const auto cut_until = [&](Sector end) {
    std::ranges::copy(lfs::SegmentCutter(super, stripes, {next, end - next}).cut_before(end),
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
