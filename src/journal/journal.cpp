#include "journal/journal.hpp"

#include <mutex>

#include "base/log.hpp"
#include "journal/calibration.hpp"
#include "journal/commit_latencies.hpp"
#include "journal/placer.hpp"
#include "journal/satellite_survey.hpp"
#include "journal/satellites.hpp"

namespace tracklfs::journal {
namespace {

Calibration index_entry_of(const RegionLayout& layout, const SkipModel& model) {
  Calibration calibration{model.skipping_pays, model.revolution, model.sequential_commit,
                          model.skipped_commit};
  calibration.verdict = model.verdict();
  calibration.noisy = model.noisy;
  calibration.lost =
      model.paid_before && !model.skipping_pays && calibration.verdict != Verdict::kNoRotation;
  if (model.skipping_pays) {
    calibration.curve = make_skip_placer(model.fit(layout), model)->curve();
    calibration.track_bytes = model.runs.front().sectors_a_revolution * kSectorBytes;
  }
  return calibration;
}

// An array mirrors only its main region, and satellites are of use only with a model to aim by.
bool can_use_satellites(device::BlockDevice& device, const RegionLayout& layout,
                        const SkipModel& model) {
  return !layout.satellites.empty() && model.skipping_pays && device.info().mirrored_bytes == 0 &&
         device.info().whole().contains(layout.satellites.back());
}

bool differs_much(const SkipModel& learnt, const SkipModel& stored) {
  for (size_t situation = 0; situation < Situation::kCount; ++situation) {
    const Duration before = stored.fastest_leads[situation];
    if (std::chrono::abs(learnt.fastest_leads[situation] - before) > before / 8) {
      return true;
    }
  }
  return std::chrono::abs(learnt.revolution - stored.revolution) > stored.revolution / 1000;
}

}  // namespace

// One copy of the region, and its part in the commit under way.
struct JournalMirror {
  device::BlockDevice* device = nullptr;
  SkipModel model;  // as stored, unless it is noisy
  RegionLayout layout;
  std::unique_ptr<Placer> placer;
  uint64_t padding_unit_bytes = 0;    // a commit's length is a multiple of this
  bool may_be_another_drive = false;  // than the one that the model is of

  Placement placement;
  device::IoRequest request;

  bool needs_flush() const { return model.method == DurableWrite::kWriteThenFlush; }
};

class Journal::State {
 public:
  State(device::BlockDevice& device, Clock& clock, const JournalRegion& region, JournalMode mode,
        JournalPosition start)
      : device_(device),
        clock_(clock),
        layout_(region, device.info()),
        mode_(mode),
        buffer_(padded_bytes(layout_.max_payload_bytes)),
        position_(start) {
    for (device::BlockDevice* mirror : device.mirrors()) {
      mirrors_.push_back(open_mirror(*mirror));
    }
    open_satellites({});
    // A range write is synchronous, so several mirrors would take turns.
    try_range_writes_ = mirrors_.size() == 1;
  }

  bool commit(Bytes payload) {
    invariant(payload.size() <= max_payload_bytes(), "a payload fits a commit");
    if (failed_) {
      fail(EIO, "{}: the journal has stopped after a failed write", device_.info().name);
    }
    const MutableBytes data = buffer_.bytes().first(padded_bytes(payload.size()));
    const JournalPosition after = encode_commit(data, layout_.identity, position(), payload);
    const std::optional<TimePoint> issued = place(payload.size());
    if (!issued) {
      return false;
    }
    // A write that failed may still have reached the disk, so its sequence is never used again.
    failed_ = true;
    if (!write_in_ranges(data)) {
      write_as_placed(data);
    }
    failed_ = false;
    record(after, *issued);
    return true;
  }

  size_t max_payload_bytes() const { return layout_.max_payload_bytes; }

  JournalPosition position() const {
    const std::lock_guard lock(mutex_);
    return position_;
  }

  void release(JournalPosition position) {
    const std::lock_guard lock(mutex_);
    for (JournalMirror& mirror : mirrors_) {
      mirror.placer->space().release_before(position.next_sequence);
    }
    if (satellites_) {
      satellites_->release_before(position.next_sequence);
    }
  }

  double fullness() const {
    const std::lock_guard lock(mutex_);
    return satellites_ && satellites_->is_crowded() ? 1 : std::min(1.0, used_share());
  }

  uint64_t written_bytes() const { return written_bytes_; }

  void note_other_io(Sector sector) {
    const std::lock_guard lock(mutex_);
    note_seek_to(sector);
    if (satellites_) {
      satellites_->note_other_io(sector);
    }
  }

  void save_model() {
    bool saved = false;
    for (JournalMirror& mirror : mirrors_) {
      std::unique_lock lock(mutex_);
      SkipModel learnt = mirror.model;
      mirror.placer->update(learnt);
      if (satellites_) {
        satellites_->update(learnt);
      }
      if (!learnt.noisy && differs_much(learnt, mirror.model)) {
        mirror.model = learnt;
        lock.unlock();
        store_skip_model(*mirror.device, layout_, learnt);
        saved = true;
      }
    }
    written_bytes_ += saved ? layout_.model.bytes() : 0;
  }

  JournalStats stats() const {
    const std::lock_guard lock(mutex_);
    JournalStats stats;
    stats.missed_revolutions = missed_revolutions_;
    stats.satellites = satellites_ ? satellites_->usable() : 0;
    stats.satellite_commits = satellite_commits_;
    latencies_.report(stats);
    for (const JournalMirror& mirror : mirrors_) {
      stats.revolution = std::max(stats.revolution, mirror.model.revolution);
      if (stats.curve.empty()) {
        stats.curve = mirror.placer->curve();
      }
    }
    stats.mode = stats.curve.empty() ? JournalMode::kSequential : JournalMode::kSkip;
    return stats;
  }

  std::vector<Calibration> calibrations() const {
    const std::lock_guard lock(mutex_);
    std::vector<Calibration> all;
    for (const JournalMirror& mirror : mirrors_) {
      all.push_back(index_entry_of(layout_, mirror.model));
    }
    return all;
  }

  bool wants_calibration() const {
    const std::lock_guard lock(mutex_);
    if (satellites_ && 2 * satellites_->usable() < layout_.satellites.size()) {
      return true;
    }
    return mode_ == JournalMode::kSkip &&
           std::ranges::any_of(mirrors_, [](const JournalMirror& mirror) {
             return mirror.model.noisy || mirror.may_be_another_drive;
           });
  }

  void note_new_drive() {
    const std::lock_guard lock(mutex_);
    for (JournalMirror& mirror : mirrors_) {
      mirror.may_be_another_drive = true;
    }
  }

  std::vector<Calibration> calibrate(Scrutiny scrutiny, const Progress& progress) {
    invariant(fullness() == 0, "timing writes overwrite no commit that is needed");
    std::vector<Calibration> measured;
    for (JournalMirror& mirror : mirrors_) {
      const Review found = review(*mirror.device, scrutiny, progress);
      measured.push_back(index_entry_of(layout_, found.measured));
      if (found.is_new || !found.model.noisy) {
        JournalMirror renewed = make_mirror(*mirror.device, found.model);
        const std::lock_guard lock(mutex_);
        mirror = std::move(renewed);
      }
    }
    open_satellites(progress);
    return measured;
  }

  void move_satellites(const JournalRegion& region) {
    invariant(fullness() == 0, "no commit that is needed lies in a satellite");
    {
      const RegionLayout moved(region, device_.info());
      const std::lock_guard lock(mutex_);
      satellites_.reset();
      for (RegionLayout* layout : {&layout_, &mirrors_.front().layout}) {
        layout->satellites = moved.satellites;
        layout->satellite_map = moved.satellite_map;
      }
    }
    open_satellites({});
  }

 private:
  // Enough for any mirror: each writes as much of it as its own unit needs.
  uint64_t padded_bytes(uint64_t payload_bytes) const {
    return layout_.in_whole_blocks().commit_bytes(payload_bytes);
  }

  JournalMirror make_mirror(device::BlockDevice& device, const SkipModel& model) const {
    const bool skipping = model.skipping_pays && mode_ == JournalMode::kSkip;
    const RegionLayout layout = model.fit(layout_);
    // An array's unit suits any drive. One known to have smaller sectors is spared the padding.
    const uint64_t padding_unit_bytes =
        &device != &device_ && skipping && !model.whole_blocks
            ? std::min(layout.unit_bytes(), device.info().physical_sector_bytes)
            : layout.unit_bytes();
    return {&device, model, layout,
            skipping ? make_skip_placer(layout, model) : make_sequential_placer(layout),
            padding_unit_bytes};
  }

  JournalMirror open_mirror(device::BlockDevice& device) {
    if (mode_ == JournalMode::kSkip) {
      return make_mirror(device, review(device, Scrutiny::kCheck, {}).model);
    }
    SkipModel stored = load_skip_model(device, layout_).value_or(SkipModel{});
    stored.whole_blocks =
        stored.whole_blocks || WriteTimer(device, clock_, layout_).claims_larger_sectors();
    return make_mirror(device, stored);
  }

  // Holds one mirror's stored model against its drive, and stores a new one if there is cause.
  Review review(device::BlockDevice& device, Scrutiny scrutiny, const Progress& progress) {
    const std::optional<SkipModel> stored = load_skip_model(device, layout_);
    WriteTimer timer(device, clock_, layout_, progress);
    Review found = review_model(timer, stored, scrutiny);
    if (found.is_new) {
      store_skip_model(device, layout_, found.model);
      if (found.model.skipping_pays || (stored && stored->skipping_pays)) {
        log(Severity::kInfo, "{}: measured the drive anew; journal skipping is {}",
            device.info().name, found.model.skipping_pays ? "on" : "off");
      }
    }
    if (&device == device_.mirrors().front()) {
      written_bytes_ += timer.written_bytes() + (found.is_new ? layout_.model.bytes() : 0);
    }
    return found;
  }

  void open_satellites(const Progress& progress) {
    const JournalMirror& drive = mirrors_.front();
    std::optional<Satellites> opened;
    if (mode_ == JournalMode::kSkip && can_use_satellites(device_, layout_, drive.model)) {
      const SatelliteSurvey survey =
          survey_satellites(*drive.device, clock_, drive.layout, drive.model, progress);
      written_bytes_ += survey.written_bytes;
      opened.emplace(drive.layout, drive.model, survey.map, device_.info().whole().sectors);
    }
    const std::lock_guard lock(mutex_);
    satellites_ = std::move(opened);
  }

  void note_seek_to(Sector sector) {
    const Sector home = layout_.commits.start;
    const uint64_t distance = std::max(sector, home) - std::min(sector, home);
    for (JournalMirror& mirror : mirrors_) {
      mirror.placer->note_seek(ratio(distance, device_.info().whole().sectors));
    }
  }

  uint64_t satellite_sectors() const { return satellites_ ? satellites_->held_sectors() : 0; }

  // What the satellites hold counts as if it lay in the main region, so that they add nothing to
  // the most that a recovery may have to replay.
  double used_share() const {
    double fullest = 0;
    for (const JournalMirror& mirror : mirrors_) {
      fullest = std::max(fullest, mirror.placer->space().fullness());
    }
    return fullest + ratio(satellite_sectors(), layout_.commits.sectors);
  }

  bool is_in_a_satellite(const Placement& placement) const {
    return satellites_ && satellites_->contains(placement.extent);
  }

  // Returns the time that the placements count from, or none if a mirror is full.
  std::optional<TimePoint> place(uint64_t payload_bytes) {
    const std::lock_guard lock(mutex_);
    const TimePoint now = clock_.now();
    if (satellites_) {
      JournalMirror& drive = mirrors_.front();
      const uint64_t sectors = drive.layout.commit_bytes(payload_bytes) / kSectorBytes;
      if (drive.placer->space().held_sectors() + satellite_sectors() + sectors >
          drive.layout.commits.sectors) {
        return std::nullopt;
      }
      if (const std::optional<Placement> near = satellites_->place(sectors, now)) {
        drive.placement = *near;
        return now;
      }
    }
    for (JournalMirror& mirror : mirrors_) {
      const uint64_t sectors =
          round_up(sizeof(CommitHeader) + payload_bytes, mirror.padding_unit_bytes) / kSectorBytes;
      const std::optional<Placement> placement = mirror.placer->place(sectors, now);
      if (!placement) {
        return std::nullopt;
      }
      mirror.placement = *placement;
    }
    const auto moves = [](const JournalMirror& mirror) {
      return mirror.placement.situation == Situation::kNextTrack;
    };
    if (std::ranges::any_of(mirrors_, moves)) {
      for (JournalMirror& mirror : mirrors_) {
        if (!moves(mirror)) {
          mirror.placer->move_along(mirror.placement, now);
        }
      }
    }
    return now;
  }

  bool write_in_ranges(Bytes data) {
    if (!try_range_writes_) {
      return false;
    }
    JournalMirror& mirror = mirrors_.front();
    const Extent placed = mirror.placement.extent;
    std::unique_lock lock(mutex_);
    if (is_in_a_satellite(mirror.placement)) {
      return false;
    }
    const std::vector<Extent> ranges = mirror.placer->ranges(placed.sectors);
    lock.unlock();
    if (ranges.empty()) {
      return false;
    }
    mirror.request = device::IoRequest::write({}, data.first(placed.bytes()), true);
    try_range_writes_ =
        mirror.device->range_write(mirror.request, ranges, mirror.layout.unit_sectors);
    if (try_range_writes_) {
      mirror.device->check(mirror.request);
      mirror.placement = {mirror.request.extent()};
    }
    return try_range_writes_;
  }

  void write_as_placed(Bytes data) {
    std::vector<JournalMirror*> busy;
    for (JournalMirror& mirror : mirrors_) {
      const Extent extent = mirror.placement.extent;
      mirror.request =
          device::IoRequest::write(extent.start, data.first(extent.bytes()), !mirror.needs_flush());
      busy.push_back(&mirror);
    }
    execute_together(busy);
    std::erase_if(busy, [](const JournalMirror* mirror) { return !mirror->needs_flush(); });
    for (JournalMirror* mirror : busy) {
      mirror->request = device::IoRequest::flush();
    }
    execute_together(busy);
  }

  void execute_together(const std::vector<JournalMirror*>& busy) {
    if (busy.size() == 1) {
      busy.front()->device->execute(busy.front()->request);
    } else {
      std::ranges::for_each(busy, [](auto* mirror) { mirror->device->submit(mirror->request); });
      std::ranges::for_each(busy, [](auto* mirror) { mirror->device->wait(mirror->request); });
    }
    std::ranges::for_each(busy, [](auto* mirror) { mirror->device->check(mirror->request); });
  }

  // True if the commit lost a revolution.
  bool record_in(JournalMirror& mirror, TimePoint issued, TimePoint completed) {
    if (is_in_a_satellite(mirror.placement)) {
      ++satellite_commits_;
      note_seek_to(mirror.placement.extent.start);
      return satellites_->record(position_.next_sequence, mirror.placement, issued, completed);
    }
    if (satellites_) {
      satellites_->record_in_main_region();
    }
    return mirror.placer->record(position_.next_sequence, mirror.placement, issued, completed);
  }

  void record(JournalPosition after, TimePoint issued) {
    const TimePoint now = clock_.now();
    const std::lock_guard lock(mutex_);
    bool missed = false;
    for (JournalMirror& mirror : mirrors_) {
      const TimePoint completed = std::clamp(mirror.request.completed, issued, now);
      missed |= record_in(mirror, issued, completed);
    }
    position_ = after;
    missed_revolutions_ += missed ? 1 : 0;
    latencies_.add(now - issued);
    written_bytes_ += mirrors_.front().placement.extent.bytes();
  }

  device::BlockDevice& device_;
  Clock& clock_;
  RegionLayout layout_;  // only its satellites change, under the mutex
  const JournalMode mode_;
  std::atomic<uint64_t> written_bytes_ = 0;

  // Only the committing thread uses these.
  AlignedBuffer buffer_;
  bool failed_ = false;
  bool try_range_writes_ = false;

  mutable std::mutex mutex_;  // guards what follows, and is never held across I/O
  std::vector<JournalMirror> mirrors_;
  std::optional<Satellites> satellites_;  // only where there is one mirror
  JournalPosition position_;
  CommitLatencies latencies_;
  uint64_t missed_revolutions_ = 0;
  uint64_t satellite_commits_ = 0;
};

Calibration format_journal(device::BlockDevice& device, Clock& clock, const JournalRegion& region) {
  const RegionLayout layout(region, device.info());
  std::optional<SkipModel> slowest;
  for (device::BlockDevice* mirror : device.mirrors()) {
    WriteTimer timer(*mirror, clock, layout);
    const SkipModel model = calibrate(timer);
    store_skip_model(*mirror, layout, model);
    if (!slowest || model.skipped_commit > slowest->skipped_commit) {
      slowest = model;
    }
  }
  return index_entry_of(layout, slowest.value());
}

std::optional<Calibration> stored_calibration(device::BlockDevice& device,
                                              const JournalRegion& region) {
  const RegionLayout layout(region, device.info());
  std::optional<SkipModel> slowest;
  for (device::BlockDevice* mirror : device.mirrors()) {
    const std::optional<SkipModel> model = load_skip_model(*mirror, layout);
    if (model && (!slowest || model->skipped_commit > slowest->skipped_commit)) {
      slowest = model;
    }
  }
  return slowest ? std::optional(index_entry_of(layout, *slowest)) : std::nullopt;
}

void format_satellites(device::BlockDevice& device, Clock& clock, const JournalRegion& region,
                       const Progress& progress) {
  const RegionLayout layout(region, device.info());
  const SkipModel model = load_skip_model(device, layout).value_or(SkipModel{});
  if (can_use_satellites(device, layout, model)) {
    survey_satellites(device, clock, model.fit(layout), model, progress);
  }
}

Journal::Journal(device::BlockDevice& device, Clock& clock, const JournalRegion& region,
                 JournalMode mode, JournalPosition start)
    : state_(std::make_unique<State>(device, clock, region, mode, start)) {}

Journal::~Journal() = default;

bool Journal::commit(Bytes payload) {
  return state_->commit(payload);
}

size_t Journal::max_payload_bytes() const {
  return state_->max_payload_bytes();
}

JournalPosition Journal::position() const {
  return state_->position();
}

void Journal::release(JournalPosition position) {
  state_->release(position);
}

double Journal::fullness() const {
  return state_->fullness();
}

uint64_t Journal::written_bytes() const {
  return state_->written_bytes();
}

void Journal::note_other_io(Sector sector) {
  state_->note_other_io(sector);
}

void Journal::save_model() {
  state_->save_model();
}

JournalStats Journal::stats() const {
  return state_->stats();
}

std::vector<Calibration> Journal::calibrations() const {
  return state_->calibrations();
}

bool Journal::wants_calibration() const {
  return state_->wants_calibration();
}

void Journal::note_new_drive() {
  state_->note_new_drive();
}

std::vector<Calibration> Journal::calibrate(Scrutiny scrutiny, const Progress& progress) {
  return state_->calibrate(scrutiny, progress);
}

void Journal::move_satellites(const JournalRegion& region) {
  state_->move_satellites(region);
}

}  // namespace tracklfs::journal
