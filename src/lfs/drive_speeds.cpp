#include "lfs/drive_speeds.hpp"

#include <algorithm>

#include "base/aligned_buffer.hpp"

namespace tracklfs::lfs {
namespace {

uint64_t measure_streaming(device::BlockDevice& device, Clock& clock, Extent area) {
  static constexpr uint64_t kRequestBytes = 4 * kMiB;
  // The first request pays for the seek, and is left out.
  const uint64_t requests = std::min<uint64_t>(5, area.bytes() / kRequestBytes);
  AlignedBuffer buffer(kRequestBytes);
  TimePoint began;
  for (uint64_t index = 0; index < requests; ++index) {
    device.read(area.start + index * kRequestBytes / kSectorBytes, buffer.bytes());
    began = index == 0 ? clock.now() : began;
  }
  return static_cast<uint64_t>(
      ratio((requests - 1) * kRequestBytes, to_seconds(clock.now() - began)));
}

}  // namespace

void note_drive_speeds(Superblock& super, device::BlockDevice& device, Clock& clock,
                       const journal::Calibration& calibration) {
  uint64_t streaming = measure_streaming(device, clock, super.shape().segment_area);
  // Some drives answer unwritten sectors from memory, but none streams faster than its outer
  // tracks, which were timed by writes.
  if (calibration.track_bytes > 0) {
    const double media = ratio(calibration.track_bytes * device.mirrors().size(),
                               to_seconds(calibration.revolution));
    streaming = std::min(streaming, static_cast<uint64_t>(media));
  }
  super.revolution_nanoseconds = static_cast<uint64_t>(calibration.revolution.count());
  super.streaming_bytes_per_second = streaming;
}

}  // namespace tracklfs::lfs
