// How a thread that has replied waits for the next request, for the few microseconds in which a
// busy program sends it.
//
// The two take turns, so they are quickest on one processor: waking a thread on another that has
// gone idle can cost several times as much as a request, above all in a virtual machine. So the
// poller yields rather than spins, and notices a program that keeps it busy from afar. Where the
// scheduler will not leave the two together, it asks for a move less and less often.
//
// A yield can cost a request another thread's whole turn, and a move delays one too. Commits must
// not pay that, so while they are coming the poller only spins.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>

#include "base/bytes.hpp"
#include "base/clock.hpp"
#include "fuse/backoff.hpp"

namespace tracklfs::fuse {

// Safe from any thread, though only one polls at a time.
class Poller {
 public:
  // Gives the next request, or nothing if none is waiting.
  using Look = std::function<Bytes()>;

  struct Result {
    Bytes request;
    pid_t distant_sender = 0;  // a thread whose next requests are best served on its own processor
  };

  explicit Poller(Clock& clock) : clock_(clock) {}

  // Looks once, and if `may_wait` for a while longer. It waits less and less often while that finds
  // nothing in time: the program is slow, or others need this processor.
  Result poll(const Look& look, bool may_wait);

 private:
  // Requests in a row from one thread, which were all near or all distant.
  struct Run {
    uint32_t thread = 0;
    bool near = false;
    uint64_t length = 0;
  };

  Result poll_alone(const Look& look);
  pid_t note_request(Bytes request, bool near);

  Clock& clock_;
  std::atomic<TimePoint> expects_commits_until_{};
  std::atomic_flag polling_;  // its holder owns the rest
  Backoff polls_{63};
  Backoff rounds_{16383};  // of moves
  unsigned moves_ = 0;     // since one paid
  TimePoint yield_again_{};
  Run run_;
};

}  // namespace tracklfs::fuse
