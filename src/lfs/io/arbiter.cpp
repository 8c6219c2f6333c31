#include "lfs/io/arbiter.hpp"

namespace tracklfs::lfs {

Arbiter::Turn::~Turn() {
  if (arbiter_ != nullptr) {
    const std::lock_guard lock(arbiter_->mutex_);
    arbiter_->busy_ = false;
    arbiter_->turn_ended_.notify_all();
  }
}

void Arbiter::attach(journal::Journal& journal) {
  rotating_ = journal.stats().revolution > Duration::zero();
  journal_ = &journal;
}

void Arbiter::note_fsync() {
  yield_until_ = clock_.now() + std::chrono::seconds(1);
}

bool Arbiter::fsyncs_are_coming() const {
  return rotating_ && clock_.now() < yield_until_.load();
}

Arbiter::Turn Arbiter::commit_turn() {
  return take_turn(kCommit);
}

Arbiter::Turn Arbiter::background_turn() {
  return take_turn(kBackground);
}

Arbiter::Turn Arbiter::take_turn(Party party) {
  if (!fsyncs_are_coming()) {
    return Turn(nullptr);
  }
  const Party other = party == kCommit ? kBackground : kCommit;
  std::unique_lock lock(mutex_);
  ++waiting_[party];
  turn_ended_.wait(lock, [&] { return !busy_ && (last_ == other || waiting_[other] == 0); });
  --waiting_[party];
  busy_ = true;
  last_ = party;
  return Turn(this);
}

void Arbiter::note_head(Sector sector) {
  if (journal::Journal* journal = journal_) {
    journal->note_other_io(sector);
  }
}

}  // namespace tracklfs::lfs
