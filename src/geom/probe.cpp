#include "geom/probe.hpp"

#include <utility>

#include "geom/scsi_oracle.hpp"
#include "geom/timing_oracle.hpp"
#include "geom/track_walker.hpp"

namespace tracklfs::geom {
namespace {

class ScopedPermit {
 public:
  ScopedPermit(TimedReader& reader, std::function<bool()> permit) : reader_(reader) {
    reader.set_permit(std::move(permit));
  }
  ScopedPermit(const ScopedPermit&) = delete;
  ScopedPermit& operator=(const ScopedPermit&) = delete;
  ~ScopedPermit() { reader_.set_permit({}); }

 private:
  TimedReader& reader_;
};

Sector copy_translated_tracks(device::BlockDevice& device, Extent extent,
                              const TrackWalker::Pacer& pacer, ProbeSlice& slice) {
  static constexpr uint64_t kTracksBetweenChecks = 4096;
  Sector position = extent.start;
  for (uint64_t count = 1; position < extent.end(); ++count) {
    const std::optional<Extent> track = device.track_at(position);
    if (!track) {
      slice.lost = true;
      break;
    }
    if (track->start == position) {
      slice.tracks.append(*track);
    }
    position = track->end();
    if (count % kTracksBetweenChecks == 0 && !pacer(position)) {
      break;
    }
  }
  return position;
}

}  // namespace

TrackProber::TrackProber(device::BlockDevice& device, Clock& clock, const Progress& progress)
    : TrackProber(device, clock, open_scsi_target(device.info().name), progress) {}

TrackProber::TrackProber(device::BlockDevice& device, Clock& clock,
                         std::unique_ptr<ScsiTarget> scsi, const Progress& progress)
    : device_(device),
      clock_(clock),
      scsi_(std::move(scsi)),
      reader_(std::make_unique<TimedReader>(device, clock)) {
  if (device.track_at(sector_at(device.info().mirrored_bytes))) {
    method_ = ProbeMethod::kTranslation;
    return;
  }
  if (scsi_) {
    if (auto oracle = std::make_unique<ScsiOracle>(*scsi_, device.info()); oracle->works()) {
      method_ = ProbeMethod::kScsi;
      start_walking(std::move(oracle));
      return;
    }
  }
  const ScopedPermit permit(*reader_,
                            [&] { return carry_on(progress, 0, device.info().whole().sectors); });
  start_timing();
}

TrackProber::~TrackProber() = default;

void TrackProber::time_rotation() {
  if (!std::exchange(timed_, true)) {
    const RotationSearch search = find_rotation(*reader_);
    doubt_ = search.doubt;
    if (search.found) {
      rotation_ = std::make_unique<Rotation>(*search.found);
    }
  }
}

void TrackProber::refine_rotation() {
  time_rotation();
  if (!rotation_ || refined_) {
    return;
  }
  try {
    refine_period(*reader_, *rotation_);
    refined_ = true;
  } catch (const Error& error) {
    // A device that fits in its drive's cache can be timed no further.
    if (error.code() != ENOTSUP) {
      throw;
    }
    doubt_ = Doubt::kCached;
  }
}

void TrackProber::start_timing() {
  refine_rotation();
  if (refined_) {
    method_ = ProbeMethod::kTiming;
    start_walking(std::make_unique<TimingOracle>(*reader_, *rotation_));
  }
}

void TrackProber::start_walking(std::unique_ptr<BoundaryOracle> oracle) {
  const device::DeviceInfo& info = device_.info();
  const uint64_t unit = info.physical_sector_bytes / kSectorBytes;
  walker_ = std::make_unique<TrackWalker>(*oracle, Sector{round_down(info.whole().sectors, unit)},
                                          unit, info.offset_on_drive == Sector{0});
  oracle_ = std::move(oracle);
}

Duration TrackProber::revolution() {
  time_rotation();
  return rotation_ ? rotation_->period : Duration{};
}

std::optional<bool> TrackProber::measure_zero_latency(const TrackMap& tracks) {
  refine_rotation();
  return refined_ ? find_zero_latency(*reader_, *rotation_, tracks) : std::nullopt;
}

void TrackProber::walk(Extent extent, const TrackWalker::Pacer& pacer, ProbeSlice& slice) {
  walker_->walk(extent, pacer, slice.tracks);
  if (walker_->is_lost() && method_ == ProbeMethod::kScsi) {
    // The drive has stopped translating. Go back to the end of the last track that it gave.
    start_timing();
    if (method_ == ProbeMethod::kTiming) {
      const Sector from =
          slice.tracks.empty() ? extent.start : slice.tracks.runs().back().extent().end();
      walker_->walk({from, extent.end() - from}, pacer, slice.tracks);
    }
  }
  slice.lost = walker_->is_lost();
}

ProbeSlice TrackProber::probe(Extent extent, Duration budget, const Progress& progress) {
  const Sector end = std::min(extent.end(), device_.info().whole().end());
  ProbeSlice slice{.reached = extent.end()};
  if (method_ == ProbeMethod::kNone || extent.start >= end) {
    return slice;
  }
  const TimePoint start = clock_.now();
  const auto report = [&](Sector reached) {
    return carry_on(progress, std::clamp(reached, extent.start, end) - extent.start,
                    end - extent.start);
  };
  const TrackWalker::Pacer pacer = [&](Sector reached) {
    return report(reached) && clock_.now() - start < budget;
  };
  if (method_ == ProbeMethod::kTranslation) {
    const Sector first = std::clamp(sector_at(device_.info().mirrored_bytes), extent.start, end);
    slice.reached = copy_translated_tracks(device_, {first, end - first}, pacer, slice);
    return slice;
  }
  const ScopedPermit permit(*reader_, [&] { return report(walker_->position()); });
  try {
    walk({extent.start, end - extent.start}, pacer, slice);
  } catch (const Error& error) {
    // Some drives answer unwritten sectors from memory, however many reads come between.
    slice.lost = error.code() == ENOTSUP;
    if (!slice.lost && error.code() != EINTR) {
      throw;
    }
  }
  slice.reached = walker_->position();
  if (end - std::min(end, slice.reached) < device_.info().physical_sector_bytes / kSectorBytes) {
    slice.reached = std::max(slice.reached, end);
  }
  return slice;
}

ProbeResult probe_device(device::BlockDevice& device, Clock& clock, const ProbeOptions& options) {
  const TimePoint start = clock.now();
  const device::DeviceInfo& info = device.info();
  TrackProber prober(device, clock, options.progress);
  ProbeResult result{options.resume.value_or(DiskProfile{})};
  DiskProfile& profile = result.profile;
  profile.drive_identity = info.drive_identity;
  profile.device = {info.offset_on_drive, info.whole().sectors};
  if (prober.method() == ProbeMethod::kNone) {
    // What an earlier run has found stays, should this one be too disturbed to see rotation.
    result.lost = !profile.complete();
    result.doubt = prober.doubt();
    result.elapsed = clock.now() - start;
    return result;
  }
  profile.rotating = true;

  const TimePoint walk_start = clock.now();
  const Extent rest{profile.probed_to, info.whole().end() - profile.probed_to};
  bool wanted = true;
  const ProbeSlice slice =
      prober.probe(rest, options.budget - (walk_start - start), [&](uint64_t done, uint64_t) {
        wanted = wanted && carry_on(options.progress, rest.start.value + done, rest.end().value);
        return wanted;
      });
  for (const TrackRun& run : slice.tracks.runs()) {
    profile.tracks.append(run);
  }
  profile.probed_to = slice.reached;
  result.remaining = from_seconds(to_seconds(clock.now() - walk_start) *
                                  ratio(rest.end() - slice.reached, slice.reached - rest.start));

  if (wanted && !slice.lost && options.measure_zero_latency && !profile.zero_latency) {
    profile.zero_latency = prober.measure_zero_latency(profile.tracks);
  }
  if (wanted || prober.method() == ProbeMethod::kTiming) {
    profile.revolution = profile.revolution > Duration{} ? profile.revolution : prober.revolution();
  }
  result.method = prober.method();
  result.lost = slice.lost;
  result.elapsed = clock.now() - start;
  return result;
}

}  // namespace tracklfs::geom
