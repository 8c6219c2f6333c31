#include "lfs/io/arm_share.hpp"

#include <algorithm>

namespace tracklfs::lfs {

void ArmShare::account(TimePoint now) {
  const Duration passed = now - accounted_;
  accounted_ = now;
  if (commits_have_arm_ && waiting_requests_ > 0) {
    debt_ += passed;
  } else {
    const Duration repaid =
        std::min(passed, kRequestSlice) * kCommitSlice.count() / kRequestSlice.count();
    debt_ -= std::min(debt_, repaid);
  }
}

void ArmShare::commit_arrives(TimePoint now) {
  // One late commit does not end a run of them.
  static constexpr unsigned kFullCredit = 2;
  ++waiting_commits_;
  credit_ = now - last_commit_end_ <= kAnticipation ? kFullCredit : credit_ - std::min(credit_, 1U);
}

TimePoint ArmShare::commit_may_start(TimePoint now, TimePoint idle_from) const {
  if (committing_ || request_slice_is_due_) {
    return kNotYet;
  }
  return std::min(request_slice_end_, (waiting_requests_ > 0 ? now : idle_from) + kAnticipation);
}

void ArmShare::commit_starts(TimePoint now) {
  account(now);
  --waiting_commits_;
  committing_ = true;
  commits_have_arm_ = true;
  request_slice_end_ = {};
}

void ArmShare::commit_ends(TimePoint now) {
  account(now);
  committing_ = false;
  last_commit_end_ = now;
  request_slice_is_due_ = waiting_requests_ > 0 && debt_ >= kCommitSlice;
}

void ArmShare::request_arrives(TimePoint now) {
  account(now);
  ++waiting_requests_;
}

TimePoint ArmShare::request_may_start(TimePoint now) const {
  if (request_slice_is_due_ || now < request_slice_end_) {
    return now;
  }
  if (has_commit()) {
    return kNotYet;
  }
  return commits_have_arm_ && credit_ > 0 ? last_commit_end_ + kAnticipation : now;
}

void ArmShare::request_starts(TimePoint now) {
  account(now);
  --waiting_requests_;
  commits_have_arm_ = false;
  if (request_slice_is_due_) {
    request_slice_is_due_ = false;
    request_slice_end_ = now + kRequestSlice;
    debt_ = {};
  }
}

Duration ArmShare::request_slice_left(TimePoint now) const {
  return std::max(request_slice_end_, now) - now;
}

}  // namespace tracklfs::lfs
