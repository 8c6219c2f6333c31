#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "base/budget.hpp"
#include "base/clock.hpp"
#include "device/block_device.hpp"
#include "journal/journal.hpp"
#include "lfs/health.hpp"
#include "lfs/io/arm_share.hpp"
#include "lfs/io/cost_meter.hpp"
#include "lfs/io/track_splitter.hpp"

namespace tracklfs::lfs {

// The volume's device, as all but the journal use it. A drive cannot be told to put a commit first,
// so while fsyncs are coming this keeps requests out of its queue: submit() and execute() wait, in
// order, until ArmShare gives them the arm and the drive has little left to do. Between fsyncs it
// only bounds the queue. Before the first, and where the journal is not on a rotating arm of this
// device, requests go straight through.
//
// It has no threads: whoever needs a request out of the way waits for it on its owner's behalf.
// Safe from any thread, outside transactions.
class ArmScheduler final : public device::BlockDevice {
  struct Job;
  using JobRef = std::list<Job>::iterator;

 public:
  // The use of the arm, until it goes out of scope in the thread that took it.
  class Turn {
   public:
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

   private:
    friend class ArmScheduler;
    Turn(ArmScheduler* scheduler, std::optional<JobRef> job) : scheduler_(scheduler), job_(job) {}

    ArmScheduler* scheduler_;    // null if there is nothing to end
    std::optional<JobRef> job_;  // none for a commit
  };

  ArmScheduler(device::BlockDevice& device, Clock& clock, CostMeter& meter, Health& health)
      : device_(device), clock_(clock), meter_(meter), health_(health) {}

  // For a journal on this device. It outlives every later call, and is told where the head is.
  void attach(journal::Journal& journal) { journal_ = &journal; }
  void detach() { journal_ = nullptr; }

  // A program waits for a small commit, so more are likely.
  void note_fsync();
  bool fsyncs_are_coming() const { return clock_.now() < coming_until_.load(); }

  // While fsyncs are coming, this returns with the drive idle and its write cache empty. Emptying
  // it may fail the volume.
  Turn commit_turn();
  // For a step of work that goes round this, to an array's members. It should take about as long as
  // a track does. `place` is where it leaves the head, if that is known.
  Turn background_turn(Extent place = {});

  // In place of submit(), for most of one track that the arm has to seek to.
  void submit_track(device::IoRequest& request);
  const TrackSplitter& splitter() const { return splitter_; }

  void submit(device::IoRequest& request) override;
  void wait(device::IoRequest& request) override;
  void execute(device::IoRequest& request) override;
  bool heal(Sector start, MutableBytes data, const Verifier& is_right) override;

  const device::DeviceInfo& info() const override { return device_.info(); }
  void allow_writing() override { device_.allow_writing(); }
  bool is_attached() const override { return device_.is_attached(); }
  bool discard(Extent extent) override { return device_.discard(extent); }
  std::optional<Extent> track_at(Sector sector) override { return device_.track_at(sector); }
  std::vector<device::BlockDevice*> mirrors() override { return device_.mirrors(); }

 private:
  static constexpr Duration kMaxUnflushed = std::chrono::milliseconds(75);

  using PlaceInLine = std::optional<Budget::Share>;
  using Lock = std::unique_lock<std::mutex>;

  // A request that the device has, or a background turn.
  struct Job {
    device::IoRequest* request = nullptr;  // null for a turn
    Extent extent;
    TrackSplitter::Way way = TrackSplitter::Way::kPlain;
    std::thread::id holder{};  // of a turn
    bool attended = true;      // some thread will finish it without being asked
    Duration cost{};           // an estimate of the arm's time
    Duration cached_before{};  // `cached_` when it started
    TimePoint started{};

    bool is_split_track() const { return way == TrackSplitter::Way::kParts; }
    // Its end says nothing of the arm, since the drive may only have taken it into its cache.
    bool is_cached_write() const {
      return request != nullptr && request->kind == device::IoRequest::Kind::kWrite &&
             !request->durable;
    }
  };

  // The length of the parts in which `request` should go; its own, if it should go whole.
  uint64_t part_bytes(const device::IoRequest& request) const;
  void submit_whole(device::IoRequest& request, PlaceInLine& place,
                    TrackSplitter::Way way = TrackSplitter::Way::kPlain);
  void wait_for_whole(Lock& lock, device::IoRequest& request);
  JobRef admit(Job job);
  // Takes `place` if it must wait, and has not yet.
  JobRef admit(Job job, PlaceInLine& place);
  bool is_backlogged() const;
  void await_arm(Lock& lock, const Job& next);
  // Now or earlier if the drive may have `next`. kNotYet if a request must finish first.
  TimePoint room_at(TimePoint now, const Job& next) const;
  JobRef start(Job job);
  Duration cost_of(const Job& job, TimePoint now) const;
  void finish(JobRef job);
  void note_head(Extent extent, TimePoint when);

  // These release the lock meanwhile.
  void pause_until(Lock& lock, TimePoint time);
  void await(Lock& lock, JobRef job);
  void flush_cache(Lock& lock);

  device::BlockDevice& device_;
  Clock& clock_;
  CostMeter& meter_;
  Health& health_;
  TrackSplitter splitter_{device_, meter_};
  std::atomic<journal::Journal*> journal_ = nullptr;
  std::atomic<TimePoint> coming_until_{TimePoint::min()};
  std::atomic<TimePoint> next_look_{TimePoint::min()};  // at whether the journal rotates
  std::atomic<Duration> revolution_{};

  Budget line_{1};  // keeps waiting requests in order; taken before the mutex
  std::mutex mutex_;
  std::condition_variable changed_;
  ArmShare share_;
  std::list<Job> jobs_;                                                       // the oldest first
  std::map<const device::IoRequest*, std::vector<device::IoRequest>> parts_;  // of split writes
  size_t arms_ = device_.mirrors().size();
  Sector last_end_;  // of the last job to start
  TimePoint last_finish_;
  TimePoint head_noted_;  // when the request ended that the journal was last told of

  // The costs of all writes that the drive has cached, and of those among them that are flushed.
  Duration cached_{};
  Duration flushed_{};
  // The errors in their estimates add up, so after this much a flush shows the truth.
  Duration unflushed_limit_ = kMaxUnflushed;
  Extent last_cached_;
  TimePoint writes_end_;  // when the medium should have all that were started
};

}  // namespace tracklfs::lfs
