#include "sim/drive_model.hpp"

#include <algorithm>

namespace tracklfs::sim {

Duration DriveModel::seek_time(uint64_t cylinders) const {
  if (cylinders == 0) {
    return {};
  }
  const auto above = std::ranges::lower_bound(seek_curve, cylinders, {}, &SeekPoint::cylinders);
  if (above == seek_curve.end()) {
    return seek_curve.back().time;
  }
  if (above == seek_curve.begin()) {
    return above->time;
  }
  const SeekPoint& below = *std::prev(above);
  const double share = ratio(cylinders - below.cylinders, above->cylinders - below.cylinders);
  return below.time + from_seconds(share * to_seconds(above->time - below.time));
}

Duration DriveModel::wake_time(Duration idle) const {
  if (park_after > Duration{} && idle >= park_after) {
    return park_wake;
  }
  return doze_after > Duration{} && idle >= doze_after ? doze_wake : Duration{};
}

Duration DriveModel::bus_time(uint64_t sectors) const {
  return from_seconds(ratio(sectors * kSectorBytes, bus_bytes_per_second));
}

}  // namespace tracklfs::sim
