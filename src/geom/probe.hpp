// Learns a drive's tracks. It only reads. For one thread at a time.
#pragma once

#include <memory>
#include <optional>

#include "base/progress.hpp"
#include "geom/profile.hpp"
#include "geom/scsi_target.hpp"

namespace lfs {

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
  // Where it must time the device, this takes about three seconds, or under one if nothing
  // rotates. Other requests to the device disturb timing: call all this only while it is idle.
  TrackProber(BlockDevice& device, Clock& clock);
  // `scsi` may be null.
  TrackProber(BlockDevice& device, Clock& clock, std::unique_ptr<ScsiTarget> scsi);
  ~TrackProber();

  // kNone where nothing rotates.
  ProbeMethod method() const { return method_; }
  // Zero if it cannot be measured. With translation, the first call takes about half a second.
  Duration revolution();
  // Takes a second or two more, and improves revolution().
  std::optional<bool> measure_zero_latency(const TrackMap& tracks);

  // Works from the start of `extent` until `budget` is spent or `progress` says stop. It always
  // takes one step, which by timing is usually under a second. A slice that starts where the last
  // one stopped loses nothing.
  ProbeSlice probe(Extent extent, Duration budget, const Progress& progress = {});

 private:
  void time_rotation();
  void refine_rotation();
  void start_timing();
  void start_walking(std::unique_ptr<BoundaryOracle> oracle);

  BlockDevice& device_;
  Clock& clock_;
  ProbeMethod method_ = ProbeMethod::kNone;
  std::unique_ptr<ScsiTarget> scsi_;
  std::unique_ptr<TimedReader> reader_;  // once rotation has been looked for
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
  Duration remaining{};  // about how long the rest of the device would take
  bool lost = false;     // the drive rotates, but shows no stable tracks from probed_to on
};

// Probes from the start of the device inward.
ProbeResult probe_device(BlockDevice& device, Clock& clock, const ProbeOptions& options = {});

}  // namespace lfs
