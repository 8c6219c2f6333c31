#include "lfs/io/arm_scheduler.hpp"

#include <algorithm>
#include <utility>

#include "lfs/io/streak.hpp"

namespace tracklfs::lfs {
namespace {

// Fsyncs count as coming for this long after one.
constexpr Duration kFsyncMemory = std::chrono::seconds(1);
// A write must reach the drive this long before the last is done, or it loses a revolution.
constexpr Duration kWriteLead = std::chrono::milliseconds(2);
constexpr uint64_t kMaxWriteParts = 4;
// As many scattered reads as a SATA drive can order.
constexpr int64_t kMaxQueuedRevolutions = 32;

}  // namespace

ArmScheduler::Turn::~Turn() {
  if (scheduler_ == nullptr) {
    return;
  }
  const std::lock_guard lock(scheduler_->mutex_);
  if (job_) {
    scheduler_->finish(*job_);
  } else {
    scheduler_->share_.commit_ends(scheduler_->clock_.now());
    scheduler_->changed_.notify_all();
  }
}

void ArmScheduler::note_fsync() {
  const TimePoint now = clock_.now();
  if (const journal::Journal* journal = journal_; journal != nullptr && now >= next_look_.load()) {
    next_look_ = now + kFsyncMemory;
    revolution_ = journal->stats().revolution;
    const std::lock_guard lock(mutex_);
    arms_ = device_.mirrors().size();
  }
  if (revolution_.load() > Duration::zero()) {
    coming_until_ = now + kFsyncMemory;
  }
}

ArmScheduler::Turn ArmScheduler::commit_turn() {
  if (!fsyncs_are_coming()) {
    return {nullptr, std::nullopt};
  }
  Lock lock(mutex_);
  share_.commit_arrives(clock_.now());
  for (;;) {
    const TimePoint now = clock_.now();
    const TimePoint allowed = share_.commit_may_start(now, std::max(last_finish_, writes_end_));
    if (!jobs_.empty()) {
      await(lock, jobs_.begin());
    } else if (allowed > now) {
      pause_until(lock, allowed);
    } else if (cached_ > flushed_) {
      // The commit's own flush would do this too, but the journal could not aim past it.
      flush_cache(lock);
    } else {
      share_.commit_starts(now);
      return {this, std::nullopt};
    }
  }
}

ArmScheduler::Turn ArmScheduler::background_turn(Extent place) {
  return {this, admit({.extent = place, .holder = std::this_thread::get_id()})};
}

// A commit would wait for all of a write that the drive has, so a long one goes in parts.
uint64_t ArmScheduler::part_bytes(const device::IoRequest& request) const {
  const uint64_t bytes = request.data.size();
  if (request.kind != device::IoRequest::Kind::kWrite || request.durable || !fsyncs_are_coming()) {
    return bytes;
  }
  const auto parts =
      std::clamp<uint64_t>(meter_.ideal_time(request.extent(), 0) / kWriteLead, 1, kMaxWriteParts);
  return round_up(divide_up(bytes, parts), std::max(info().write_granule_bytes, kBlockBytes));
}

void ArmScheduler::submit(device::IoRequest& request) {
  PlaceInLine place;  // for all parts, since a request between two would cost two seeks
  const uint64_t length = part_bytes(request);
  if (length >= request.data.size()) {
    submit_whole(request, place);
    return;
  }
  std::vector<device::IoRequest> parts;
  for (uint64_t done = 0; done < request.data.size(); done += length) {
    parts.push_back(device::IoRequest::write(
        request.start + done / kSectorBytes,
        request.data.subspan(done, std::min(length, request.data.size() - done))));
  }
  for (device::IoRequest& part : parts) {
    submit_whole(part, place);
  }
  const std::lock_guard lock(mutex_);
  parts_.emplace(&request, std::move(parts));
}

// A drive must have all of a track's parts to choose among them, and a commit would wait for them
// all. That is no worse than for a whole read, but longer than for a paced write.
void ArmScheduler::submit_track(device::IoRequest& request) {
  if (request.kind == device::IoRequest::Kind::kWrite && fsyncs_are_coming()) {
    submit(request);
    return;
  }
  PlaceInLine place;
  submit_whole(request, place, splitter_.choose(request));
}

void ArmScheduler::submit_whole(device::IoRequest& request, PlaceInLine& place,
                                TrackSplitter::Way way) {
  const auto job = admit({&request, request.extent(), way}, place);
  splitter_.submit(request, way);
  const std::lock_guard lock(mutex_);
  job->attended = false;
  changed_.notify_all();
}

void ArmScheduler::wait(device::IoRequest& request) {
  Lock lock(mutex_);
  auto split = parts_.extract(&request);
  if (!split) {
    wait_for_whole(lock, request);
    return;
  }
  for (device::IoRequest& part : split.mapped()) {
    wait_for_whole(lock, part);
  }
  complete_from_parts(request, split.mapped());
}

void ArmScheduler::wait_for_whole(Lock& lock, device::IoRequest& request) {
  for (;;) {
    const auto job = std::ranges::find(jobs_, &request, &Job::request);
    if (job == jobs_.end()) {
      return;
    }
    await(lock, job);
  }
}

void ArmScheduler::execute(device::IoRequest& request) {
  const auto job = admit({&request, request.extent()});
  device_.execute(request);
  const std::lock_guard lock(mutex_);
  finish(job);
}

bool ArmScheduler::heal(Sector start, MutableBytes data, const Verifier& is_right) {
  const Turn turn = background_turn({start, data.size() / kSectorBytes});
  return device_.heal(start, data, is_right);
}

ArmScheduler::JobRef ArmScheduler::admit(Job job) {
  PlaceInLine place;
  return admit(job, place);
}

ArmScheduler::JobRef ArmScheduler::admit(Job job, PlaceInLine& place) {
  Lock lock(mutex_);
  if (std::ranges::find(jobs_, std::this_thread::get_id(), &Job::holder) != jobs_.end()) {
    return start(job);  // it is part of this thread's turn
  }
  share_.request_arrives(clock_.now());
  if (fsyncs_are_coming() || share_.has_commit() || is_backlogged()) {
    if (!place) {
      lock.unlock();
      place.emplace(line_, 1);
      lock.lock();
    }
    await_arm(lock, job);
  }
  share_.request_starts(clock_.now());
  changed_.notify_all();
  return start(job);
}

// Many scans could queue seconds of read-ahead, all ahead of the first fsync after a pause. The
// revolution is zero, and there is no limit, on a volume that has had no fsync.
bool ArmScheduler::is_backlogged() const {
  Duration reading{};
  for (const Job& job : jobs_) {
    if (job.request != nullptr && job.request->kind == device::IoRequest::Kind::kRead) {
      reading += job.cost;
    }
  }
  const Duration limit = kMaxQueuedRevolutions * revolution_.load();
  return limit > Duration::zero() && reading > limit;
}

void ArmScheduler::await_arm(Lock& lock, const Job& next) {
  while (is_backlogged()) {
    await(lock, jobs_.begin());
  }
  while (fsyncs_are_coming() || share_.has_commit()) {
    const TimePoint now = clock_.now();
    const TimePoint allowed = share_.request_may_start(now);
    const TimePoint room = room_at(now, next);
    if (allowed > now) {
      pause_until(lock, allowed);
    } else if (room <= now) {
      return;
    } else if (room != ArmShare::kNotYet) {
      pause_until(lock, room);
    } else if (!jobs_.empty()) {
      await(lock, jobs_.begin());
    } else {
      flush_cache(lock);
    }
  }
}

// Within their slice, requests may fill the time that is left. Otherwise a commit may come at any
// moment, and should find each arm with one request, or with a revolution's worth of small ones.
TimePoint ArmScheduler::room_at(TimePoint now, const Job& next) const {
  Duration unflushed = cached_ - flushed_;
  Duration unfinished{};
  for (const Job& job : jobs_) {
    (job.is_cached_write() ? unflushed : unfinished) += job.cost;
  }
  if (unflushed > unflushed_limit_) {
    return ArmShare::kNotYet;
  }
  if (std::max(writes_end_, now) + unfinished < now + share_.request_slice_left(now)) {
    return now;
  }
  // A track in parts must be queued behind another, which cannot end sooner than this.
  if (next.is_split_track() && jobs_.size() == 1 && jobs_.front().is_split_track() &&
      !jobs_.front().is_cached_write()) {
    const Job& ahead = jobs_.front();
    return std::max(ahead.started, head_noted_) + meter_.ideal_time(ahead.extent, 0);
  }
  return unfinished > revolution_.load() * 2 / 3 ? ArmShare::kNotYet : writes_end_ - kWriteLead;
}

ArmScheduler::JobRef ArmScheduler::start(Job job) {
  const TimePoint now = clock_.now();
  job.cost = cost_of(job, now);
  job.cached_before = cached_;
  job.started = now;
  if (job.is_cached_write()) {
    writes_end_ = std::max(writes_end_, now) + job.cost;
  }
  if (job.extent.sectors > 0) {
    last_end_ = job.extent.end();
  }
  return jobs_.insert(jobs_.end(), job);
}

// A seek and the wait for the sector are taken to last a revolution. Changing tracks adds a
// twentieth or more to a transfer; an estimate that is too long would let the drive run dry.
Duration ArmScheduler::cost_of(const Job& job, TimePoint now) const {
  const Duration revolution = revolution_;
  if (job.request == nullptr || job.request->kind == device::IoRequest::Kind::kFlush) {
    return revolution;
  }
  const Duration transfer = meter_.ideal_time(job.extent, 0) * 21 / 20;
  const bool adjoins = is_close_behind(last_end_, job.extent);
  if (job.request->kind == device::IoRequest::Kind::kRead) {
    return transfer + (adjoins ? Duration::zero() : revolution / static_cast<int64_t>(arms_));
  }
  return transfer + (adjoins && writes_end_ > now ? Duration::zero() : revolution);
}

void ArmScheduler::finish(JobRef job) {
  last_finish_ = clock_.now();
  const device::IoRequest* request = job->request;
  if (request == nullptr) {
    note_head(job->extent, last_finish_);
  } else if (job->is_cached_write()) {
    cached_ += std::max(job->cost, Duration(1));
    last_cached_ = job->extent;
    note_head(job->extent, request->completed);
  } else if (request->kind != device::IoRequest::Kind::kFlush) {
    note_head(job->extent, request->completed);
  } else if (job->cached_before > flushed_) {
    flushed_ = job->cached_before;
    note_head(last_cached_, request->completed);
    if (flushed_ == cached_ && std::ranges::none_of(jobs_, &Job::is_cached_write)) {
      writes_end_ = last_finish_;
    }
  }
  jobs_.erase(job);
  changed_.notify_all();
}

// Requests are not always waited for in the order in which they ended.
void ArmScheduler::note_head(Extent extent, TimePoint when) {
  journal::Journal* journal = journal_;
  if (journal != nullptr && extent.sectors > 0 && when >= head_noted_) {
    head_noted_ = when;
    journal->note_other_io(extent.end() - 1);
  }
}

void ArmScheduler::pause_until(Lock& lock, TimePoint time) {
  if (time == ArmShare::kNotYet) {
    changed_.wait(lock);
    return;
  }
  const TimePoint now = clock_.now();
  time = std::min(time, now + ArmShare::kAnticipation);
  meter_.time_draining(now, std::min(time, writes_end_));
  lock.unlock();
  clock_.sleep_until(time);
  lock.lock();
}

// May return before the job has finished, if another thread is waiting for it.
void ArmScheduler::await(Lock& lock, JobRef job) {
  if (job->attended) {
    changed_.wait(lock);
    return;
  }
  job->attended = true;
  lock.unlock();
  splitter_.wait(*job->request);
  lock.lock();
  finish(job);
}

// The kernel reports a lost write once, so the failure must be known before anything else starts.
void ArmScheduler::flush_cache(Lock& lock) {
  device::IoRequest request = device::IoRequest::flush();
  const auto job = start({&request});
  const TimePoint expected = std::max(writes_end_, clock_.now());
  lock.unlock();
  try {
    device_.execute(request);
    device_.check(request);
    meter_.time_transfer(request, 0);
  } catch (const Error& error) {
    health_.fail(error.what());
  }
  lock.lock();
  finish(job);
  // Some drives are slower than estimated, and some write nothing until they are told to.
  const Duration revolution = revolution_;
  unflushed_limit_ = request.completed > expected + revolution * 3 / 2
                         ? std::max(unflushed_limit_ / 2, 2 * revolution)
                         : std::min(unflushed_limit_ + revolution / 2, kMaxUnflushed);
}

}  // namespace tracklfs::lfs
