#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "base/clock.hpp"
#include "maintenance/options.hpp"

namespace tracklfs::cleaner {
class Cleaner;
class Policy;
}  // namespace tracklfs::cleaner

namespace tracklfs::lfs {
class Volume;
}  // namespace tracklfs::lfs

namespace tracklfs::maintenance {

class AutoDefragmenter;
class FastBand;

// A volume's background work. The daemon gives each duty a thread; tests and experiments call
// step() instead. Make it before the volume is in use, and destroy it before the volume.
class Housekeeper {
 public:
  // Any number of threads may compress. With none, write-back does that too.
  enum class Duty { kWriteBack, kCommit, kUpkeep, kCompress, kDropWindows };

  Housekeeper(lfs::Volume& volume, const CleanerOptions& options);
  Housekeeper(const Housekeeper&) = delete;
  Housekeeper& operator=(const Housekeeper&) = delete;
  ~Housekeeper();

  // Returns after stop(). It sleeps while nothing is due, and never throws.
  void serve(Duty duty);
  void stop();

  // Does one round of each duty that is due. False if none had anything to write.
  bool step();
  // After step() has returned false: when time alone will make something due that writes.
  std::optional<TimePoint> next_due() const;
  // Steps, and sleeps on the volume's clock, until nothing is left or `deadline` has come.
  void rest(TimePoint deadline = TimePoint::max());

  // From now on it also commits as soon as nothing has changed for this long.
  void commit_after_lull(Duration lull) { lull_ = lull; }

  cleaner::Cleaner& cleaner() { return *cleaner_; }

 private:
  struct Upkeep;

  bool perform(Duty duty);

  void drop_windows();
  bool keep_up();
  bool use_idle_time();
  std::optional<TimePoint> due(Duty duty) const;
  std::optional<TimePoint> idle_work_due() const;

  lfs::Volume& volume_;
  std::unique_ptr<cleaner::Policy> policy_;
  std::unique_ptr<cleaner::Cleaner> cleaner_;
  std::unique_ptr<FastBand> fast_band_;             // null unless it is switched on
  std::unique_ptr<AutoDefragmenter> defragmenter_;  // likewise
  std::unique_ptr<Upkeep> upkeep_;
  std::atomic<Duration> lull_{Duration::zero()};  // zero for never
  std::optional<TimePoint> windows_due_;          // none while no window is kept
  std::atomic<bool> stopping_ = false;
};

}  // namespace tracklfs::maintenance
