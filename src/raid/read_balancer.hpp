#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "base/units.hpp"

namespace tracklfs::raid {

// Chooses which member of a mirror serves each read: the idlest, and of equally idle ones that
// whose arm is nearest. A stream stays with its arm, and keeps it busy between its requests, so
// that two streams never make one arm seek between them. Safe from any thread.
class ReadBalancer {
 public:
  struct Choice {
    size_t member = 0;
    uint64_t number = 0;  // of the read
  };

  // `members` is not empty. The read counts as in flight until it is given to finished().
  Choice choose(Extent extent, std::span<const size_t> members);
  void finished(Choice choice);
  // A write moves the arm too.
  void note_write(size_t member, Extent extent);

 private:
  // The latest of a run of reads, each of which began about where the one before ended.
  struct Run {
    Choice last;
    Sector end;
    uint64_t continued_bytes = 0;
    bool in_flight = true;
  };

  std::optional<Run> take_run_before(Sector start);
  // The runs in flight there, and the streams that have read since read number `since`.
  size_t load_of(size_t member, uint64_t since) const;
  Sector& arm(size_t member);

  std::mutex mutex_;
  uint64_t reads_ = 0;
  std::deque<Run> runs_;  // the oldest first
  std::vector<Sector> arms_;
};

}  // namespace tracklfs::raid
