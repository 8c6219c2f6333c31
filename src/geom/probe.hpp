// Learns a drive's tracks. It only reads. For one thread at a time.
#pragma once

#include <memory>
#include <optional>

#include "base/progress.hpp"
#include "geom/doubt.hpp"
#include "geom/profile.hpp"
#include "geom/scsi_target.hpp"

namespace tracklfs::geom {

class BoundaryOracle;
class TimedReader;
class TrackWalker;
struct Rotation;

enum class ProbeMethod { kNone, kTranslation, kScsi, kTiming };

struct ProbeSlice {
  TrackMap tracks;    // those that start in the extent; the last may end beyond it
  Sector reached;     // where the next slice should start
  bool lost = false;  // it stopped because no boundaries could be found hereabouts
};

// Uses the device's own translation, else SCSI's, else timing.
class TrackProber {
 public:
  // Where it must time the device, this takes about five seconds, or under one if nothing
  // rotates. Other requests to the device disturb timing: call all this only while it is idle.
  // Throws EINTR if `progress` says stop.
  TrackProber(device::BlockDevice& device, Clock& clock, const Progress& progress = {});
  // `scsi` may be null.
  TrackProber(device::BlockDevice& device, Clock& clock, std::unique_ptr<ScsiTarget> scsi,
              const Progress& progress = {});
  ~TrackProber();

  // kNone where no rotation was seen, and then doubt() says whether there may be some even so.
  ProbeMethod method() const { return method_; }
  Doubt doubt() const { return method_ == ProbeMethod::kNone ? doubt_ : Doubt::kNone; }
  // Zero if it cannot be measured. With translation, the first call takes about half a second.
  Duration revolution();
  // Takes a second or two more, and improves revolution().
  std::optional<bool> measure_zero_latency(const TrackMap& tracks);

  // Works from the start of `extent`. When `budget` is spent it finishes its step, which by timing
  // can take a few seconds. When `progress` says stop, it drops the step within a few reads. A
  // slice that starts where the last one stopped loses nothing else.
  ProbeSlice probe(Extent extent, Duration budget, const Progress& progress = {});

 private:
  void time_rotation();
  void refine_rotation();
  void start_timing();
  void walk(Extent extent, const std::function<bool(Sector)>& pacer, ProbeSlice& slice);
  void start_walking(std::unique_ptr<BoundaryOracle> oracle);

  device::BlockDevice& device_;
  Clock& clock_;
  ProbeMethod method_ = ProbeMethod::kNone;
  std::unique_ptr<ScsiTarget> scsi_;
  std::unique_ptr<TimedReader> reader_;
  bool timed_ = false;
  Doubt doubt_ = Doubt::kNone;
  std::unique_ptr<Rotation> rotation_;
  bool refined_ = false;
  std::unique_ptr<BoundaryOracle> oracle_;
  std::unique_ptr<TrackWalker> walker_;
};

struct ProbeOptions {
  Duration budget = std::chrono::minutes(1);
  Progress progress;                  // in sectors
  bool measure_zero_latency = false;  // after the budget
  std::optional<DiskProfile> resume;  // from load_profile()
};

struct ProbeResult {
  DiskProfile profile;
  ProbeMethod method = ProbeMethod::kNone;
  Duration elapsed{};
  Duration remaining{};        // about how long the rest of the device would take
  bool lost = false;           // the drive rotates, but shows no stable tracks from probed_to on
  Doubt doubt = Doubt::kNone;  // if no rotation was seen
};

// Probes from the start of the device inward. Throws EINTR if it is stopped before it knows whether
// the device rotates.
ProbeResult probe_device(device::BlockDevice& device, Clock& clock,
                         const ProbeOptions& options = {});

}  // namespace tracklfs::geom
