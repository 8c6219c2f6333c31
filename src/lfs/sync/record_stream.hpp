#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

#include "journal/journal.hpp"
#include "lfs/format/checkpoint.hpp"
#include "lfs/health.hpp"
#include "lfs/io/arm_scheduler.hpp"
#include "lfs/io/cost_meter.hpp"
#include "lfs/store/transaction.hpp"

namespace tracklfs::lfs {

// Numbers the records, and commits them to the journal in order. Threads that wait at the same time
// share a commit. Safe from any thread.
class RecordStream {
 public:
  RecordStream(ArmScheduler& arm, Clock& clock, CostMeter& meter, Health& health);
  ~RecordStream() { arm_.detach(); }

  // Before anything else: the records up to `last_record` are already in effect.
  void start_after(uint64_t last_record);
  // A journal on its own drive shares no arm, and the volume outlives its failure.
  void attach(std::unique_ptr<journal::Journal> journal, bool on_own_drive);
  // Null on a volume that has never been writable.
  journal::Journal* journal() const { return journal_view_; }

  // In the transaction that made the change, so that records are in the order of the changes.
  void append(Irreversible& tx, std::string encoded);
  uint64_t last_record() const;
  uint64_t pending_bytes() const { return pending_bytes_; }
  double journal_fullness() const { return fullness_; }
  std::string journal_failure() const;  // of its own drive; empty while that works

  // Returns once the records up to `number` are durable; false if that takes a checkpoint, because
  // the journal is too full or its drive has failed.
  [[nodiscard]] bool commit_through(uint64_t number);
  void checkpoint_completed(const CheckpointRecord& checkpoint);
  // With no commit under way.
  void save_skip_model();
  // Holds commits back, has `checkpoint` empty the journal, and then runs `work`. A write that
  // fails on the volume's own device fails the volume.
  void with_empty_journal(const std::function<void()>& checkpoint,
                          const std::function<void(journal::Journal&)>& work);
  bool has_waiting_commit() const { return waiting_ > 0; }

 private:
  bool write_commit();
  // With the lock held.
  bool commit_batch(std::unique_lock<std::mutex>& lock);
  void advance_durable(uint64_t number);
  void count_journal_bytes();

  ArmScheduler& arm_;
  Clock& clock_;
  CostMeter& meter_;
  Health& health_;
  std::unique_ptr<journal::Journal> journal_;
  std::atomic<journal::Journal*> journal_view_ = nullptr;

  mutable std::mutex mutex_;
  std::condition_variable commit_ended_;
  bool on_own_drive_ = false;
  std::string journal_failure_;
  bool committing_ = false;            // or calibrating
  std::atomic<unsigned> waiting_ = 0;  // for that to end
  uint64_t durable_ = 0;
  std::deque<std::string> pending_;  // those after durable_
  std::string payload_;              // belongs to the thread that is committing
  uint64_t counted_bytes_ = 0;
  std::atomic<uint64_t> pending_bytes_ = 0;
  std::atomic<double> fullness_ = 0;
};

}  // namespace tracklfs::lfs
