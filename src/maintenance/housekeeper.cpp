#include "maintenance/housekeeper.hpp"

#include "cleaner/cleaner.hpp"
#include "cleaner/twin_restorer.hpp"
#include "lfs/log/stall_detector.hpp"
#include "maintenance/auto_defragmenter.hpp"
#include "maintenance/fast_band.hpp"
#include "maintenance/recalibrator.hpp"

namespace tracklfs::maintenance {
namespace {

using Duty = Housekeeper::Duty;

constexpr std::array kAllDuties{Duty::kWriteBack, Duty::kCommit, Duty::kUpkeep, Duty::kCompress,
                                Duty::kDropWindows};

constexpr Duration kIdleAfter = std::chrono::seconds(2);
// Fuller segments are cleaned only when their space is needed.
constexpr double kMaxIdleUtilisation = 0.8;
constexpr uint64_t kNodesFreedPerStep = 64;
constexpr Duration kDropWindowsEvery = std::chrono::seconds(15);

lfs::Signal& signal_of(lfs::Backlog& backlog, Duty duty) {
  switch (duty) {
    case Duty::kWriteBack:
      return backlog.signals().write_back;
    case Duty::kCommit:
      return backlog.signals().commit;
    case Duty::kCompress:
      return backlog.signals().compress;
    case Duty::kDropWindows:
      return backlog.signals().windows;
    default:
      return backlog.signals().upkeep;
  }
}

std::optional<TimePoint> earlier_of(std::optional<TimePoint> one, std::optional<TimePoint> other) {
  return one && other ? std::min(one, other) : std::max(one, other);
}

}  // namespace

// What the upkeep duty remembers, so that it comes to rest.
struct Housekeeper::Upkeep {
  lfs::StallDetector stall_detector;
  uint64_t tidied_after = 0;  // the number of changes when idle cleaning last finished
  bool cleaned_while_idle = false;
  std::optional<cleaner::TwinRestorer> twin_restorer;
  std::optional<Recalibrator> recalibrator;
};

void validate(const CleanerOptions& options) {
  cleaner::make_policy(options.policy, options.heads);
}

Housekeeper::Housekeeper(lfs::Volume& volume, const CleanerOptions& options)
    : volume_(volume),
      policy_(cleaner::make_policy(options.policy, options.heads)),
      upkeep_(std::make_unique<Upkeep>()) {
  cleaner::Cleaner::HotTest is_hot;
  if (options.fast_band) {
    is_hot = [this](const lfs::Owner& owner) { return fast_band_->is_hot(owner); };
  }
  cleaner_ = std::make_unique<cleaner::Cleaner>(volume, *policy_, is_hot);
  if (options.fast_band) {
    fast_band_ = std::make_unique<FastBand>(volume, *cleaner_);
  }
  if (options.auto_defragment) {
    defragmenter_ =
        std::make_unique<AutoDefragmenter>(volume, fast_band_ ? fast_band_->extent() : Extent{});
  }
  upkeep_->twin_restorer.emplace(volume, *cleaner_);
  upkeep_->recalibrator.emplace(volume, stopping_);
  upkeep_->tidied_after = volume.backlog().changes();
  volume.attach_cleaner(cleaner_.get(), policy_.get());
}

Housekeeper::~Housekeeper() {
  volume_.attach_cleaner(nullptr, nullptr);
}

void Housekeeper::serve(Duty duty) {
  if (duty == Duty::kCompress) {
    volume_.backlog().rely_on_compressors();
  }
  while (!stopping_) {
    if (!perform(duty)) {
      const std::optional<TimePoint> time = due(duty);
      signal_of(volume_.backlog(), duty)
          .wait(time ? std::optional(*time - volume_.clock().now()) : std::nullopt);
    }
  }
  signal_of(volume_.backlog(), duty).ring();  // for the next thread with this duty
}

void Housekeeper::stop() {
  stopping_ = true;
  for (const Duty duty : kAllDuties) {
    signal_of(volume_.backlog(), duty).ring();
  }
}

bool Housekeeper::step() {
  bool worked = false;
  for (const Duty duty : kAllDuties) {
    worked |= perform(duty);
  }
  return worked;
}

std::optional<TimePoint> Housekeeper::next_due() const {
  return earlier_of(due(Duty::kCommit), due(Duty::kUpkeep));
}

void Housekeeper::rest(TimePoint deadline) {
  Clock& clock = volume_.clock();
  while (clock.now() < deadline) {
    if (step()) {
      continue;
    }
    const std::optional<TimePoint> time = next_due();
    if (!time) {
      return;
    }
    clock.sleep_until(std::min(*time, deadline));
  }
}

std::optional<TimePoint> Housekeeper::due(Duty duty) const {
  if (duty == Duty::kDropWindows) {
    return windows_due_;
  }
  if (!volume_.is_writable() || duty == Duty::kWriteBack || duty == Duty::kCompress) {
    return std::nullopt;
  }
  if (duty == Duty::kCommit) {
    const std::optional<TimePoint> deadline = volume_.syncer().deadline();
    const Duration lull = lull_;
    if (!deadline || lull == Duration::zero()) {
      return deadline;
    }
    return std::min(*deadline, volume_.last_change() + lull);
  }
  return earlier_of(
      earlier_of(idle_work_due(), upkeep_->recalibrator->due()),
      earlier_of(volume_.syncer().checkpoint_deadline(), volume_.syncer().compression_deadline()));
}

std::optional<TimePoint> Housekeeper::idle_work_due() const {
  const uint64_t changes = volume_.backlog().changes();
  if (changes == upkeep_->tidied_after && !(fast_band_ && fast_band_->has_work()) &&
      !(defragmenter_ && defragmenter_->has_work())) {
    return std::nullopt;
  }
  return std::max(volume_.last_change(), volume_.last_device_read()) + kIdleAfter;
}

// Nobody is there to be told of a failure, so it stops the volume.
bool Housekeeper::perform(Duty duty) {
  if (duty == Duty::kDropWindows) {
    drop_windows();  // on a read-only volume too
    return false;
  }
  if (!volume_.is_writable()) {
    return false;
  }
  try {
    switch (duty) {
      case Duty::kWriteBack:
        return volume_.backlog().write_back();
      case Duty::kCommit:
        return volume_.backlog().commit(due(duty));
      case Duty::kCompress:
        return volume_.backlog().compress();
      default:
        return keep_up();
    }
  } catch (const std::exception& error) {
    volume_.health().fail(error.what());
    return false;
  }
}

void Housekeeper::drop_windows() {
  const TimePoint now = volume_.clock().now();
  if (windows_due_ && *windows_due_ <= now) {
    windows_due_.reset();
    volume_.files().drop_abandoned_read_ahead();
  }
  if (!windows_due_ && volume_.files().read_ahead_bytes() > 0) {
    windows_due_ = now + kDropWindowsEvery;
  }
}

bool Housekeeper::keep_up() {
  const std::unique_lock lock = cleaner_->lock_in_turn();
  if (!volume_.is_writable()) {
    return false;
  }
  if (const std::optional<lfs::CheckpointReason> reason = volume_.backlog().checkpoint_due()) {
    volume_.checkpoint(*reason);
    return true;
  }
  if (volume_.syncer().checkpoint_if_overdue() || volume_.syncer().compress_if_overdue()) {
    return true;
  }
  const bool has_deferred_work = volume_.backlog().has_deferred_work();
  const lfs::Space::Status space = volume_.segments().space();
  if (space.wants_cleaning() && upkeep_->stall_detector.is_progressing(space) &&
      cleaner_->work_toward(0)) {
    return true;
  }
  if (has_deferred_work) {
    cleaner_->free_deferred(kNodesFreedPerStep);
    return true;
  }
  if (upkeep_->twin_restorer->step()) {
    return true;
  }
  const std::optional<TimePoint> idle_from = idle_work_due();
  return (idle_from && *idle_from <= volume_.clock().now() && use_idle_time()) ||
         upkeep_->recalibrator->step();
}

bool Housekeeper::use_idle_time() {
  const lfs::Space::Status space = volume_.segments().updated_space();
  if (space.changes == upkeep_->tidied_after) {
    return (fast_band_ && fast_band_->step()) || (defragmenter_ && defragmenter_->step());
  }
  if (space.reclaimable < space.watermarks.idle_goal &&
      upkeep_->stall_detector.is_progressing(space) &&
      cleaner_->work_toward(0, kMaxIdleUtilisation)) {
    upkeep_->cleaned_while_idle = true;
    return true;
  }
  if (std::exchange(upkeep_->cleaned_while_idle, false)) {
    volume_.checkpoint(lfs::CheckpointReason::kFreeSpace);
  }
  upkeep_->tidied_after = space.changes;
  return true;
}

}  // namespace tracklfs::maintenance
