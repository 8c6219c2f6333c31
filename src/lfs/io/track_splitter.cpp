#include "lfs/io/track_splitter.hpp"

#include <algorithm>

namespace tracklfs::lfs {
namespace {

// The wait is half a part. All parts of the tracks in flight must fit into a drive's queue of 32,
// since the kernel merges those that are left waiting: two tracks when reading, three when writing.
constexpr uint64_t kMaxPartsRead = 15;
constexpr uint64_t kMaxPartsWritten = 10;
// Fewer gain little, and drives with such short tracks are old enough to have zero-latency access.
constexpr uint64_t kMinTrackParts = 5;
// Of each drive. A shorter part could pass before the drive is ready for the next.
constexpr uint64_t kMinPartBlocks = 16;

}  // namespace

void complete_from_parts(device::IoRequest& request, std::span<const device::IoRequest> parts) {
  request.error = 0;
  request.submitted = parts.front().submitted;
  request.completed = {};
  for (const device::IoRequest& part : parts) {
    request.error = request.error != 0 ? request.error : part.error;
    request.completed = std::max(request.completed, part.completed);
  }
}

uint64_t TrackSplitter::unit_bytes() const {
  return std::max(device_.info().write_granule_bytes, kBlockBytes);
}

uint64_t TrackSplitter::part_count(const device::IoRequest& request) const {
  return std::min(
      request.data.size() / unit_bytes() / kMinPartBlocks,
      request.kind == device::IoRequest::Kind::kRead ? kMaxPartsRead : kMaxPartsWritten);
}

TrackSplitter::Way TrackSplitter::choose(const device::IoRequest& request) {
  if (part_count(request) < kMinTrackParts ||
      meter_.ideal_time(request.extent(), 0) == Duration::zero()) {
    return Way::kPlain;
  }
  const std::lock_guard lock(mutex_);
  if (request.kind == device::IoRequest::Kind::kWrite && caches_writes_) {
    return trial_.splitting_pays() ? Way::kParts : Way::kPlain;
  }
  return trial_.splits_next() ? Way::kParts : Way::kWhole;
}

// Reads go in order, which keeps them on one member of a mirror. Writes go as the even parts and
// then the odd, lest a write cache join each to the one before. A drive that keeps to that order
// needs two revolutions, and no more.
std::vector<device::IoRequest> TrackSplitter::parts_of(const device::IoRequest& request) const {
  const uint64_t count = part_count(request);
  const uint64_t units = request.data.size() / unit_bytes();
  const auto offset_of = [&](uint64_t part) {
    return part == count ? request.data.size() : units * part / count * unit_bytes();
  };
  const uint64_t stride = request.kind == device::IoRequest::Kind::kRead ? 1 : 2;
  std::vector<device::IoRequest> parts;
  for (uint64_t first = 0; first < stride; ++first) {
    for (uint64_t part = first; part < count; part += stride) {
      const uint64_t offset = offset_of(part);
      parts.push_back({request.kind, request.start + offset / kSectorBytes,
                       request.data.subspan(offset, offset_of(part + 1) - offset),
                       request.durable});
    }
  }
  return parts;
}

void TrackSplitter::submit(device::IoRequest& request, Way way) {
  std::vector<device::IoRequest> parts;
  if (way == Way::kParts) {
    parts = parts_of(request);
  }
  for (device::IoRequest& part : parts.empty() ? std::span(&request, 1) : std::span(parts)) {
    device_.submit(part);
  }
  if (way != Way::kPlain) {
    const std::lock_guard lock(mutex_);
    under_way_.emplace(&request, std::move(parts));
  }
}

void TrackSplitter::wait(device::IoRequest& request) {
  std::unique_lock lock(mutex_);
  auto entry = under_way_.extract(&request);
  lock.unlock();
  const bool split = entry && !entry.mapped().empty();
  if (split) {
    for (device::IoRequest& part : entry.mapped()) {
      device_.wait(part);
    }
    complete_from_parts(request, entry.mapped());
  } else {
    device_.wait(request);
  }
  if (entry && request.error == 0) {
    learn_from(request, split);
  }
}

void TrackSplitter::learn_from(const device::IoRequest& request, bool split) {
  const Duration ideal = meter_.ideal_time(request.extent(), 0);
  const std::lock_guard lock(mutex_);
  if (request.kind == device::IoRequest::Kind::kWrite) {
    // The ideal is that of the zone's usual track, and this one may be denser.
    caches_writes_ = caches_writes_ || request.completed - request.submitted < ideal * 4 / 5;
    if (caches_writes_) {
      return;
    }
  }
  const TimePoint began = std::max(request.submitted, last_completion_);
  last_completion_ = std::max(began, request.completed);
  trial_.record(split, last_completion_ - began, ideal);
}

bool TrackSplitter::splitting_pays() const {
  const std::lock_guard lock(mutex_);
  return trial_.splitting_pays();
}

}  // namespace tracklfs::lfs
