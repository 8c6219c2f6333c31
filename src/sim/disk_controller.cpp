// A rotating drive's firmware: the command queue, the caches, and the choice of what to do next.
//
// The arm takes one job at a time and finishes it. A job is chosen, by shortest positioning time,
// at the moment when the arm is free and a job has arrived; nothing that arrives later changes it.
#include <algorithm>
#include <deque>

#include "sim/controller.hpp"
#include "sim/interference.hpp"
#include "sim/read_cache.hpp"
#include "sim/written_sectors.hpp"

namespace tracklfs::sim {
namespace {

using namespace std::chrono_literals;

// A command that has waited this long goes next, wherever it is.
constexpr Duration kMaxWait = 1s;
// The largest write that goes to a media cache.
constexpr uint64_t kMediaCacheSectors = 256 * kKiB / kSectorBytes;
// The write cache joins neighbours up to this size, and holds this many pieces.
constexpr uint64_t kLargestDirtySectors = 2 * kMiB / kSectorBytes;
constexpr size_t kMaxDirtyPieces = 256;

class DiskController final : public Controller {
 public:
  DiskController(const DriveModel& model, uint64_t sectors)
      : mechanics_(model, sectors),
        model_(mechanics_.model()),
        placer_(mechanics_, counters()),
        read_cache_(model.read_segments, std::max<uint64_t>(2 * read_ahead_sectors(), 128)) {}

  void accept(DriveCommand& command) override {
    advance(command.arrived);
    if (command.kind == device::IoRequest::Kind::kRead) {
      accept_read(command);
    } else if (command.kind == device::IoRequest::Kind::kWrite) {
      accept_write(command);
    } else {
      await_write_back(command, command.arrived);
    }
    advance(command.arrived);
  }

  TimePoint advance(TimePoint now) override {
    while (next_decision() <= now) {
      start_next_job(next_decision());
    }
    return next_decision();
  }

  void set_write_cache(bool on) override { caches_writes_ = on; }

  const Layout* layout() const override { return &mechanics_.layout(); }

  RangePlacer* range_placer() override {
    return model_.range_scheduler == RangeScheduler::kNone ? nullptr : &placer_;
  }

 private:
  // Work for the arm: a command, or with none, data in the write cache.
  struct Job {
    DriveCommand* command = nullptr;
    Extent extent;
    TimePoint arrived;
    TimePoint ready;      // the command is decoded
    uint64_t serial = 0;  // of cached data, in order of arrival
  };

  // A command that completes once the cached data before `serial` is on the medium.
  struct Flush {
    DriveCommand* command = nullptr;
    TimePoint ready;
    uint64_t serial = 0;
    TimePoint begins;  // to write the data that was being held
  };

  struct Choice {
    std::deque<Job>* queue = nullptr;
    size_t index = 0;
    TimePoint first_sector = TimePoint::max();
  };

  uint64_t read_ahead_sectors() const { return model_.read_ahead_bytes / kSectorBytes; }

  void accept_read(DriveCommand& command) {
    read_ahead_until(command.arrived);
    const Extent wanted = command.extent;
    if (model_.skips_unwritten && !written_.overlaps(wanted)) {
      command.completion =
          command.arrived + model_.cache_overhead + model_.bus_time(wanted.sectors);
      return;
    }
    const auto holds_it = [&](const Job& job) { return job.extent.contains(wanted); };
    if (read_cache_.missing(wanted).sectors > 0 && std::ranges::none_of(dirty_, holds_it)) {
      commands_.push_back(
          {&command, wanted, command.arrived, command.arrived + model_.read_overhead});
      return;
    }
    ++counters().read_hits;
    TimePoint start = command.arrived + model_.cache_overhead;
    if (wanted.overlaps(last_read_)) {
      start = std::max(start, last_read_end_);
    }
    command.completion = start + model_.bus_time(wanted.sectors);
    if (read_ahead_limit_ && wanted.end() <= arm_.next) {
      const Sector further = wanted.end() + read_ahead_sectors();
      read_ahead_limit_ = std::max(*read_ahead_limit_, further);
    }
  }

  void accept_write(DriveCommand& command) {
    const bool bypasses = command.choices || (command.durable && model_.fua);
    if (model_.skips_unwritten && !command.choices) {
      written_.add(command.extent);
    }
    if (bypasses || !caches_writes_) {
      commands_.push_back(
          {&command, command.extent, command.arrived, command.arrived + model_.write_overhead});
      return;
    }
    awaiting_room_.push_back(&command);
    fill_write_cache(command.arrived);
  }

  // A write larger than the cache streams through it, and completes when it is written.
  void fill_write_cache(TimePoint now) {
    const uint64_t room = model_.write_cache_bytes / kSectorBytes;
    while (!awaiting_room_.empty()) {
      DriveCommand& command = *awaiting_room_.front();
      const bool fits =
          dirty_sectors_ + command.extent.sectors <= room && dirty_.size() < kMaxDirtyPieces;
      if (!fits && !dirty_.empty()) {
        return;
      }
      awaiting_room_.pop_front();
      add_dirty(command.extent, command.arrived);
      write_bus_free_ = std::max({write_bus_free_, now, command.arrived + model_.cache_overhead}) +
                        model_.bus_time(command.extent.sectors);
      if (command.durable || !fits) {
        await_write_back(command, write_bus_free_);
      } else {
        command.completion = write_bus_free_;
      }
    }
  }

  void add_dirty(Extent extent, TimePoint arrived) {
    const auto holds_it = [&](const Job& job) { return job.extent.contains(extent); };
    if (std::ranges::any_of(dirty_, holds_it)) {
      return;
    }
    dirty_sectors_ += extent.sectors;
    if (!dirty_.empty() && dirty_.back().extent.end() == extent.start &&
        dirty_.back().extent.sectors + extent.sectors <= kLargestDirtySectors) {
      dirty_.back().extent.sectors += extent.sectors;
      return;
    }
    dirty_.push_back({nullptr, extent, arrived, arrived + model_.write_overhead, next_serial_++});
  }

  void await_write_back(DriveCommand& command, TimePoint from) {
    const Duration overhead = dirty_.empty() ? Duration{} : model_.flush_overhead;
    flushes_.push_back({&command, from + model_.cache_overhead, next_serial_, from + overhead});
    finish_flushes();
  }

  void finish_flushes() {
    const uint64_t oldest = dirty_.empty() ? next_serial_ : dirty_.front().serial;
    for (; !flushes_.empty() && flushes_.front().serial <= oldest; flushes_.pop_front()) {
      flushes_.front().command->completion = std::max(flushes_.front().ready, write_back_end_);
    }
  }

  // When the oldest cached data may go to the medium.
  TimePoint write_back_due() const {
    if (dirty_.empty()) {
      return TimePoint::max();
    }
    const TimePoint arrived = dirty_.front().arrived;
    TimePoint due = arrived + model_.write_hold;
    if (!flushes_.empty()) {
      due = std::min(due, flushes_.front().begins);
    }
    if (!awaiting_room_.empty()) {
      due = std::min(due, awaiting_room_.front()->arrived);
    }
    return std::max(arrived, due);
  }

  TimePoint next_decision() const {
    const TimePoint first = std::min(
        commands_.empty() ? TimePoint::max() : commands_.front().arrived, write_back_due());
    return std::max(first, arm_.free);
  }

  // Cached data waits while there are commands, unless a command waits for it.
  void start_next_job(TimePoint now) {
    read_ahead_until(now);
    if (const Duration waking = model_.wake_time(now - arm_.free); waking > Duration{}) {
      arm_.free = now + waking;
      read_ahead_limit_.reset();
      return;
    }
    Choice choice;
    choose_among(commands_, now, UINT64_MAX, choice);
    const bool may_write_back = model_.write_hold == Duration{} || write_back_due() <= now;
    if (may_write_back && !flushes_.empty()) {
      choose_among(dirty_, now, flushes_.back().serial, choice);
    } else if (may_write_back && (commands_.empty() || !awaiting_room_.empty())) {
      choose_among(dirty_, now, UINT64_MAX, choice);
    }
    const Job job = (*choice.queue)[choice.index];
    choice.queue->erase(choice.queue->begin() + static_cast<ptrdiff_t>(choice.index));
    if (job.command == nullptr) {
      write_back(job, now);
    } else if (job.command->kind == device::IoRequest::Kind::kRead) {
      read(job, now);
    } else if (job.command->found_no_place) {
      job.command->completion = std::max(now, job.ready);
    } else {
      job.command->extent = job.extent;
      job.command->completion = write(job, now);
    }
  }

  void choose_among(std::deque<Job>& queue, TimePoint now, uint64_t before_serial, Choice& choice) {
    const size_t visible = std::min<size_t>(queue.size(), model_.queue_depth);
    for (size_t index = 0; index < visible && queue[index].serial < before_serial; ++index) {
      Job& job = queue[index];
      const bool overdue = job.command != nullptr && now - job.arrived > kMaxWait;
      const TimePoint first_sector = estimate(job, std::max(now, job.ready));
      const TimePoint rank = overdue ? job.arrived : first_sector;
      if (rank < choice.first_sector) {
        choice = {&queue, index, rank};
      }
    }
  }

  // When the job's transfer would begin. This also places a range write.
  TimePoint estimate(Job& job, TimePoint start) {
    if (job.command != nullptr && job.command->choices) {
      const std::optional<Extent> place =
          placer_.quickest(arm_, start, *job.command->choices, job.extent.sectors);
      job.command->found_no_place = !place;
      if (!place) {
        return start;
      }
      job.extent = *place;
    }
    const Extent piece = mechanics_.layout().first_piece(job.extent).second;
    const bool reads =
        job.command != nullptr && job.command->kind == device::IoRequest::Kind::kRead;
    return reads ? mechanics_.read(arm_, start, piece).first_sector
                 : mechanics_.write(arm_, start, piece, start).first_sector;
  }

  void read(const Job& job, TimePoint now) {
    const Extent missing = read_cache_.missing(job.extent);
    const TimePoint start = std::max(now, job.ready);
    const TimePoint bus_bound = start + model_.bus_time(job.extent.sectors);
    if (missing.sectors == 0) {
      ++counters().read_hits;
      job.command->completion = bus_bound;
      return;
    }
    // Where the drive is reading ahead into these very sectors, it simply goes on.
    const bool joins = read_ahead_limit_ && missing.start == arm_.next;
    const MediaAccess access = mechanics_.read(arm_, joins ? arm_.free : start, missing);
    record(access);
    job.command->completion = std::max(access.delivered, bus_bound);
    if (model_.read_segments > 0) {
      read_cache_.add({job.extent.start, arm_.next - job.extent.start});
      last_read_ = missing;
      last_read_end_ = arm_.free;
      read_ahead_limit_ = arm_.next + read_ahead_sectors();
    }
  }

  // Returns when the data is on the medium.
  TimePoint write(const Job& job, TimePoint now) {
    const TimePoint start = std::max(now, job.ready);
    const TimePoint buffered = job.ready + model_.bus_time(job.extent.sectors);
    if (job.command != nullptr && job.command->choices) {
      placer_.claim(job.extent);
      if (model_.skips_unwritten) {
        written_.add(job.extent);
      }
    }
    read_ahead_limit_.reset();
    if (model_.media_cache_write > Duration{} && job.extent.sectors <= kMediaCacheSectors) {
      MediaAccess logged{.arm = arm_, .transfer = model_.media_cache_write};
      logged.arm.free = std::max(start, buffered) + logged.transfer;
      record(logged);
      return arm_.free;
    }
    record(mechanics_.write(arm_, start, job.extent, buffered));
    const TimePoint written = std::max(arm_.free, buffered);
    for (const MediaAccess& refresh : interference_.after_write(job.extent, arm_)) {
      record(refresh);
      ++counters().refreshed_tracks;
    }
    return written;
  }

  void write_back(const Job& job, TimePoint now) {
    write_back_end_ = write(job, now);
    dirty_sectors_ -= job.extent.sectors;
    read_cache_.add(job.extent);
    finish_flushes();
    fill_write_cache(write_back_end_);
  }

  void record(const MediaAccess& access) {
    arm_ = access.arm;
    ++counters().media_accesses;
    counters().seek += access.seek;
    counters().rotation += access.rotation;
    counters().transfer += access.transfer;
  }

  void read_ahead_until(TimePoint now) {
    if (!read_ahead_limit_) {
      return;
    }
    const Sector from = arm_.next;
    arm_ = mechanics_.read_ahead(arm_, *read_ahead_limit_, now);
    if (arm_.next > from) {
      read_cache_.add({from, arm_.next - from});
    }
    if (arm_.next >= *read_ahead_limit_) {
      read_ahead_limit_.reset();
    }
  }

  Mechanics mechanics_;
  const DriveModel& model_;
  RangePlacer placer_;
  Interference interference_{mechanics_};
  Arm arm_;
  std::deque<Job> commands_;

  ReadCache read_cache_;
  std::optional<Sector> read_ahead_limit_;  // set while the drive reads ahead
  Extent last_read_;                        // is in the cache only from last_read_end_ on
  TimePoint last_read_end_;

  WrittenSectors written_;  // kept only if the drive skips the others

  bool caches_writes_ = model_.write_cache_bytes > 0;
  std::deque<Job> dirty_;
  uint64_t dirty_sectors_ = 0;
  uint64_t next_serial_ = 0;
  std::deque<DriveCommand*> awaiting_room_;
  std::deque<Flush> flushes_;
  TimePoint write_bus_free_;
  TimePoint write_back_end_;
};

}  // namespace

std::unique_ptr<Controller> make_disk_controller(const DriveModel& model, uint64_t sectors) {
  return std::make_unique<DiskController>(model, sectors);
}

}  // namespace tracklfs::sim
