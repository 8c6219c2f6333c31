#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <mutex>

#include "base/clock.hpp"
#include "journal/journal.hpp"

namespace tracklfs::lfs {

// Shares the disk's arm between commits and background work. While fsyncs are coming the two take
// turns, so a commit waits for one track at most, and neither starves. Safe from any thread.
class Arbiter {
 public:
  // Ends a turn when it goes out of scope.
  class Turn {
   public:
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

   private:
    friend class Arbiter;
    explicit Turn(Arbiter* arbiter) : arbiter_(arbiter) {}

    Arbiter* arbiter_;
  };

  explicit Arbiter(Clock& clock) : clock_(clock) {}

  // `journal` outlives every later call. Only where it finds rotation do turns matter.
  void attach(journal::Journal& journal);

  void note_fsync();
  // If so, background work goes one durable request at a time, each in a turn.
  bool fsyncs_are_coming() const;

  Turn commit_turn();
  Turn background_turn();

  // Every request outside the journal reports where it leaves the head.
  void note_head(Sector sector);

 private:
  enum Party { kCommit, kBackground };

  Turn take_turn(Party party);

  Clock& clock_;
  std::atomic<journal::Journal*> journal_ = nullptr;
  std::atomic<bool> rotating_ = false;
  std::atomic<TimePoint> yield_until_{TimePoint::min()};

  std::mutex mutex_;
  std::condition_variable turn_ended_;
  bool busy_ = false;
  Party last_ = kBackground;
  std::array<unsigned, 2> waiting_{};
};

}  // namespace tracklfs::lfs
