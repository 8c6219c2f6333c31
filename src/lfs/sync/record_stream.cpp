#include "lfs/sync/record_stream.hpp"

#include "base/log.hpp"
#include "lfs/format/records.hpp"

namespace tracklfs::lfs {

RecordStream::RecordStream(ArmScheduler& arm, Clock& clock, CostMeter& meter, Health& health)
    : arm_(arm), clock_(clock), meter_(meter), health_(health) {}

void RecordStream::start_after(uint64_t last_record) {
  const std::lock_guard lock(mutex_);
  durable_ = last_record;
}

void RecordStream::attach(std::unique_ptr<journal::Journal> journal, bool on_own_drive) {
  const std::lock_guard lock(mutex_);
  journal_ = std::move(journal);
  journal_view_ = journal_.get();
  on_own_drive_ = on_own_drive;
  if (!on_own_drive) {
    arm_.attach(*journal_);
  }
  count_journal_bytes();
}

void RecordStream::append(Irreversible& /*tx*/, std::string encoded) {
  const std::lock_guard lock(mutex_);
  pending_bytes_ += encoded.size();
  pending_.push_back(std::move(encoded));
}

uint64_t RecordStream::last_record() const {
  const std::lock_guard lock(mutex_);
  return durable_ + pending_.size();
}

bool RecordStream::commit_through(uint64_t number) {
  std::unique_lock lock(mutex_);
  for (;;) {
    health_.require_working(EIO);
    if (durable_ >= number) {
      return true;
    }
    if (committing_) {
      ++waiting_;
      commit_ended_.wait(lock);
      --waiting_;
    } else if (!journal_failure_.empty() || !commit_batch(lock)) {
      return false;
    }
  }
}

bool RecordStream::commit_batch(std::unique_lock<std::mutex>& lock) {
  committing_ = true;
  lock.unlock();
  uint64_t last = 0;
  bool had_room = true;
  try {
    // The batch is drawn up only now, so that it takes in what came while waiting for the turn.
    const ArmScheduler::Turn turn = arm_.commit_turn();
    health_.require_working(EIO);
    lock.lock();
    last = durable_;
    payload_.assign(encode_batch_header(last + 1));
    for (const std::string& record : pending_) {
      if (payload_.size() + record.size() > journal_->max_payload_bytes()) {
        break;
      }
      payload_ += record;
      ++last;
    }
    const bool has_records = last > durable_;
    had_room = has_records || pending_.empty();  // a record too long to commit needs a checkpoint
    lock.unlock();
    if (has_records) {
      const TimePoint began = clock_.now();
      had_room = write_commit();
      meter_.time_record(began, clock_.now());
    }
  } catch (const std::exception& error) {
    health_.fail(error.what());
  }
  if (!lock) {
    lock.lock();
  }
  if (had_room && !health_.failed()) {
    advance_durable(last);
  }
  count_journal_bytes();
  committing_ = false;
  commit_ended_.notify_all();
  return had_room;
}

// All that the journal holds is in memory too, so a checkpoint saves it.
bool RecordStream::write_commit() {
  try {
    return journal_->commit(text_bytes(payload_));
  } catch (const Error& error) {
    if (!on_own_drive_) {
      throw;
    }
    log(Severity::kError,
        "{}; nothing is lost, but every fsync now takes a checkpoint: unmount the volume, and run "
        "lfsctl journal drop",
        error.what());
    const std::lock_guard lock(mutex_);
    journal_failure_ = error.what();
    return false;
  }
}

std::string RecordStream::journal_failure() const {
  const std::lock_guard lock(mutex_);
  return journal_failure_;
}

void RecordStream::advance_durable(uint64_t number) {
  for (; durable_ < number; ++durable_) {
    pending_bytes_ -= pending_.front().size();
    pending_.pop_front();
  }
}

void RecordStream::count_journal_bytes() {
  const uint64_t written = journal_->written_bytes();
  meter_.add(&CostTotals::journal_bytes, written - std::exchange(counted_bytes_, written));
  fullness_ = journal_->fullness();
}

void RecordStream::checkpoint_completed(const CheckpointRecord& checkpoint) {
  const std::lock_guard lock(mutex_);
  advance_durable(checkpoint.last_record);
  if (journal_) {
    journal_->release(checkpoint.journal_position());
    fullness_ = journal_->fullness();
  }
  commit_ended_.notify_all();
}

void RecordStream::save_skip_model() {
  std::unique_lock lock(mutex_);
  commit_ended_.wait(lock, [this] { return !committing_; });
  if (journal_failure_.empty()) {
    journal_->save_model();
  }
  count_journal_bytes();
}

void RecordStream::with_empty_journal(const std::function<void()>& checkpoint,
                                      const std::function<void(journal::Journal&)>& work) {
  std::unique_lock lock(mutex_);
  commit_ended_.wait(lock, [this] { return !committing_; });
  health_.require_working(EIO);
  if (!journal_failure_.empty()) {
    fail(EIO, "{}", journal_failure_);
  }
  committing_ = true;
  lock.unlock();
  const auto resume_commits = [&] {
    lock.lock();
    count_journal_bytes();
    committing_ = false;
    commit_ended_.notify_all();
  };
  try {
    if (journal_->fullness() > 0) {
      checkpoint();
    }
    work(*journal_);
    resume_commits();
  } catch (const std::exception& failure) {
    const auto* error = dynamic_cast<const Error*>(&failure);
    if (!on_own_drive_ && (error == nullptr || error->code() != EINTR)) {
      health_.fail(failure.what());
    }
    resume_commits();
    throw;
  }
}

}  // namespace tracklfs::lfs
