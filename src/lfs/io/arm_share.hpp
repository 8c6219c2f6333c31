#pragma once

#include <chrono>

#include "base/clock.hpp"

namespace tracklfs::lfs {

// Decides whose turn it is at the arm: that of commits, or that of requests, which are all other
// I/O. A change of turn costs a seek, so each side keeps the arm for a slice of time if it can use
// it. Commits come first, but once they have kept requests waiting for a slice, those get theirs.
//
// It neither waits nor locks. Each commit and request arrives, asks until it may start, and starts.
class ArmShare {
 public:
  static constexpr Duration kCommitSlice = std::chrono::milliseconds(40);
  static constexpr Duration kRequestSlice = std::chrono::milliseconds(55);
  // How long an idle arm is kept for the side that has it. A database's next transaction comes
  // within this, and it is less than the way there and back.
  static constexpr Duration kAnticipation = std::chrono::milliseconds(3);
  // In place of a time: not before the other side has moved.
  static constexpr TimePoint kNotYet = TimePoint::max();

  void commit_arrives(TimePoint now);
  // For a drive that has no request, and has done or will have done its last at `idle_from`.
  TimePoint commit_may_start(TimePoint now, TimePoint idle_from) const;
  void commit_starts(TimePoint now);
  void commit_ends(TimePoint now);
  bool has_commit() const { return committing_ || waiting_commits_ > 0; }

  void request_arrives(TimePoint now);
  TimePoint request_may_start(TimePoint now) const;
  void request_starts(TimePoint now);
  // For this long no commit will take the arm from requests.
  Duration request_slice_left(TimePoint now) const;

 private:
  void account(TimePoint now);

  unsigned waiting_commits_ = 0;
  unsigned waiting_requests_ = 0;
  bool committing_ = false;
  bool commits_have_arm_ = false;

  TimePoint last_commit_end_;
  unsigned credit_ = 0;  // for so many more commits, the next is expected at once

  // How long commits have kept requests waiting. It wears off while they do not.
  Duration debt_{};
  TimePoint accounted_;
  bool request_slice_is_due_ = false;  // it begins with its first request
  TimePoint request_slice_end_;
};

}  // namespace tracklfs::lfs
