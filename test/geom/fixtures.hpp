#pragma once

#include "geom/probe.hpp"
#include "sim/blank_drive.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {

// Passes everything on but address translation. Tests override what they want to disturb.
class BlindDevice : public BlockDevice {
 public:
  explicit BlindDevice(BlankDrive& drive) : drive_(drive), info_(drive.device.info()) {}

  // Shows only the drive from `start` on.
  void become_partition(Sector start) {
    info_.offset_on_drive = start;
    info_.size_bytes -= byte_offset(start);
  }

  const DeviceInfo& info() const override { return info_; }
  void submit(IoRequest& request) override {
    request.start += info_.offset_on_drive.value;
    drive_.device.submit(request);
  }
  void wait(IoRequest& request) override {
    drive_.device.wait(request);
    request.start = request.start - info_.offset_on_drive.value;
  }

 protected:
  BlankDrive& drive_;
  DeviceInfo info_;
};

struct Accuracy {
  uint64_t real = 0;      // boundaries on the drive
  uint64_t found = 0;     // of those
  uint64_t invented = 0;  // in the map, but not on the drive

  double share() const { return ratio(found, real); }
};

inline Accuracy accuracy_of(const TrackMap& map, SimDevice& drive, Sector offset = {}) {
  Accuracy accuracy;
  for (auto track = drive.track_at(offset); track; track = drive.track_at(track->end())) {
    if (track->start >= offset) {
      const Sector start = track->start - offset.value;
      const std::optional<Extent> mapped = map.track_at(start);
      ++accuracy.real;
      accuracy.found += mapped && mapped->start == start ? 1 : 0;
    }
  }
  accuracy.invented = map.track_count() - accuracy.found;
  return accuracy;
}

inline ProbeOptions whole_probe() {
  return {.budget = Duration::max(), .measure_zero_latency = true};
}

}  // namespace tracklfs::test
