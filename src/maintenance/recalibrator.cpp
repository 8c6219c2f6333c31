#include "maintenance/recalibrator.hpp"

#include <algorithm>

#include "base/log.hpp"

namespace tracklfs::maintenance {

std::vector<journal::Calibration> calibrate_now(lfs::Volume& volume, cleaner::Cleaner& cleaner,
                                                const Progress& progress) {
  static constexpr int kAttempts = 3;
  static constexpr Duration kBetweenAttempts = std::chrono::milliseconds(500);
  for (int attempt = 1;; ++attempt) {
    std::unique_lock lock = cleaner.lock_in_turn();
    if (!volume.is_writable()) {
      fail(EROFS, "{}: is read-only, and measuring takes writes; remount it with -o rw",
           volume.device().info().name);
    }
    std::vector<journal::Calibration> measured =
        volume.calibrate(journal::Scrutiny::kMeasureAnew, [&](uint64_t done, uint64_t total) {
          return volume.is_writable() && carry_on(progress, done, total);
        });
    lock.unlock();
    if (attempt == kAttempts || std::ranges::none_of(measured, &journal::Calibration::noisy)) {
      return measured;
    }
    volume.clock().sleep_for(kBetweenAttempts);
  }
}

TimePoint Recalibrator::last_use() const {
  return std::max(volume_.last_change(), volume_.last_device_read());
}

std::optional<TimePoint> Recalibrator::due() const {
  static constexpr Duration kQuietFirst = std::chrono::seconds(2);
  // A drive that is always noisy, and that nobody commits to, may as well sleep.
  static constexpr Duration kMaxDelayUnused = std::chrono::minutes(5);
  const journal::Journal* journal = volume_.journal();
  if (journal == nullptr || !journal->wants_calibration() || !volume_.journal_failure().empty() ||
      (delay_ > kMaxDelayUnused && journal->position().next_sequence == sequence_when_tried_)) {
    return std::nullopt;
  }
  return std::max(not_before_, last_use() + kQuietFirst);
}

bool Recalibrator::step() {
  static constexpr Duration kMaxDelay = std::chrono::hours(1);
  if (const std::optional<TimePoint> time = due(); !time || *time > volume_.clock().now()) {
    return false;
  }
  // The checkpoint that comes first may read.
  const TimePoint changed = volume_.last_change();
  std::optional<TimePoint> read;
  const Progress is_undisturbed = [&](uint64_t, uint64_t) {
    read = read.value_or(volume_.last_device_read());
    return !stopping_ && volume_.is_writable() && !volume_.has_waiting_commit() &&
           volume_.last_change() == changed && volume_.last_device_read() == *read;
  };
  try {
    volume_.calibrate(journal::Scrutiny::kCheck, is_undisturbed);
  } catch (const Error& error) {
    if (error.code() != EINTR) {
      log(Severity::kWarning, "{}", error.what());
    }
  }
  delay_ = std::min(delay_ * 3 / 2, kMaxDelay);
  not_before_ = volume_.clock().now() + delay_;
  sequence_when_tried_ = volume_.journal()->position().next_sequence;
  return true;
}

}  // namespace tracklfs::maintenance
