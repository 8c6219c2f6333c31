#include "cleaner/housekeeper.hpp"

#include "cleaner/cleaner.hpp"
#include "cleaner/fast_band.hpp"
#include "lfs/log/patience.hpp"
#include "lfs/tables/graveyard.hpp"

namespace lfs {
namespace {

using Duty = Housekeeper::Duty;

constexpr std::array kAllDuties{Duty::kWriteBack, Duty::kCommit, Duty::kUpkeep};

constexpr Duration kIdleAfter = std::chrono::seconds(2);
// Fuller segments are cleaned only when their space is needed.
constexpr double kMostIdleUtilisation = 0.8;
constexpr uint64_t kNodesReclaimedPerStep = 64;

Signal& signal_of(Parts& parts, Duty duty) {
  switch (duty) {
    case Duty::kWriteBack:
      return parts.signals.write_back;
    case Duty::kCommit:
      return parts.signals.commit;
    default:
      return parts.signals.upkeep;
  }
}

bool needs_checkpoint(Parts& parts) {
  return parts.stream.journal_fullness() > Limits::kJournalFullness || parts.store.transact([&] {
    return parts.store.dirty().count(Content::kMetadata) >
               parts.limits.dirty_metadata_blocks.soft ||
           parts.space.replay_is_large();
  });
}

}  // namespace

// What the upkeep duty remembers, so that it comes to rest.
struct Housekeeper::Upkeep {
  Patience patience;
  uint64_t tidied_after = 0;  // the number of changes when idle cleaning last finished
  bool cleaned_while_idle = false;
};

void validate(const CleanerOptions& options) {
  make_policy(options.policy, options.heads);
}

Housekeeper::Housekeeper(Volume& volume, const CleanerOptions& options)
    : volume_(volume),
      policy_(make_policy(options.policy, options.heads)),
      upkeep_(std::make_unique<Upkeep>()) {
  Cleaner::HotTest is_hot;
  if (options.fast_band) {
    is_hot = [this](const Owner& owner) { return fast_band_->is_hot(owner); };
  }
  cleaner_ = std::make_unique<Cleaner>(volume, *policy_, is_hot);
  if (options.fast_band) {
    fast_band_ = std::make_unique<FastBand>(volume, *cleaner_);
  }
  Parts& parts = volume.parts();
  parts.store.transact([&] {
    parts.placer.set_placement(policy_.get());
    upkeep_->tidied_after = parts.space.gauge().changes;
  });
  volume.mutator().set_room_maker(cleaner_.get());
}

Housekeeper::~Housekeeper() {
  Parts& parts = volume_.parts();
  volume_.mutator().set_room_maker(nullptr);
  parts.store.transact([&] { parts.placer.set_placement(nullptr); });
}

void Housekeeper::serve(Duty duty) {
  Parts& parts = volume_.parts();
  while (!stopping_) {
    if (!perform(duty)) {
      const std::optional<TimePoint> time = due(duty);
      signal_of(parts, duty).wait(time ? std::optional(*time - parts.clock.now()) : std::nullopt);
    }
  }
}

void Housekeeper::stop() {
  stopping_ = true;
  for (const Duty duty : kAllDuties) {
    signal_of(volume_.parts(), duty).ring();
  }
}

bool Housekeeper::step() {
  bool worked = false;
  for (const Duty duty : kAllDuties) {
    worked |= perform(duty);
  }
  return worked;
}

std::optional<TimePoint> Housekeeper::next_due() const {
  const std::optional<TimePoint> commit = due(Duty::kCommit);
  const std::optional<TimePoint> upkeep = due(Duty::kUpkeep);
  return commit && upkeep ? std::min(commit, upkeep) : std::max(commit, upkeep);
}

void Housekeeper::rest(TimePoint deadline) {
  Clock& clock = volume_.parts().clock;
  while (clock.now() < deadline) {
    if (step()) {
      continue;
    }
    const std::optional<TimePoint> time = next_due();
    if (!time) {
      return;
    }
    clock.sleep_until(std::min(*time, deadline));
  }
}

std::optional<TimePoint> Housekeeper::due(Duty duty) const {
  if (!volume_.mutator().is_writable() || duty == Duty::kWriteBack) {
    return std::nullopt;
  }
  if (duty == Duty::kCommit) {
    const std::optional<TimePoint> deadline = volume_.syncer().deadline();
    const Duration lull = lull_;
    if (!deadline || lull == Duration::zero()) {
      return deadline;
    }
    return std::min(*deadline, volume_.mutator().last_change() + lull);
  }
  Parts& parts = volume_.parts();
  const uint64_t changes = parts.store.transact([&] { return parts.space.changes(); });
  if (changes == upkeep_->tidied_after && !(fast_band_ && fast_band_->has_work())) {
    return std::nullopt;
  }
  return std::max(volume_.mutator().last_change(), parts.reader.last_read()) + kIdleAfter;
}

// Nobody is there to be told of a failure, so it stops the volume.
bool Housekeeper::perform(Duty duty) {
  if (!volume_.mutator().is_writable()) {
    return false;
  }
  try {
    switch (duty) {
      case Duty::kWriteBack:
        return write_back();
      case Duty::kCommit:
        return commit();
      default:
        return keep_up();
    }
  } catch (const std::exception& error) {
    volume_.health().fail(error.what());
    return false;
  }
}

bool Housekeeper::write_back() {
  Parts& parts = volume_.parts();
  const auto has_closed_pieces = [&] {
    return parts.store.transact([&] { return parts.log.closed_blocks() > 0; });
  };
  parts.store.transact([&] {
    if (parts.store.dirty().count(Content::kData) > parts.limits.dirty_data_blocks.soft &&
        parts.log.closed_blocks() < parts.limits.unwritten_blocks) {
      parts.place_within([&] { parts.placer.place_all_data(); });
    }
  });
  if (!has_closed_pieces()) {
    return false;
  }
  parts.writer.write_all();
  parts.writer.relieve(0);
  return true;
}

bool Housekeeper::commit() {
  Parts& parts = volume_.parts();
  const std::optional<TimePoint> deadline = due(Duty::kCommit);
  const uint64_t unsynced = parts.store.transact([&] { return parts.unsynced.memory_bytes(); });
  if ((deadline && *deadline <= parts.clock.now()) || unsynced > parts.limits.unsynced_bytes.soft) {
    volume_.syncer().sync_all();
    return true;
  }
  if (parts.stream.pending_bytes() > parts.limits.pending_record_bytes.soft) {
    volume_.syncer().commit();
    return true;
  }
  return false;
}

bool Housekeeper::keep_up() {
  Parts& parts = volume_.parts();
  const std::unique_lock lock = cleaner_->lock_in_turn();
  if (!volume_.mutator().is_writable()) {
    return false;
  }
  if (needs_checkpoint(parts)) {
    volume_.checkpointer().run();
    return true;
  }
  const auto [space, has_chores] = parts.store.transact([&] {
    const bool chores = !Graveyard(parts.store).empty() ||
                        parts.store.usage_changes().size() > parts.limits.usage_changes.soft;
    return std::pair(parts.space.gauge(), chores);
  });
  if (space.wants_cleaning() && upkeep_->patience.lasts(space) && cleaner_->work_toward(0)) {
    return true;
  }
  if (has_chores) {
    volume_.mutator().reclaim(kNodesReclaimedPerStep);
    return true;
  }
  const std::optional<TimePoint> idle_from = due(Duty::kUpkeep);
  return idle_from && *idle_from <= parts.clock.now() && use_idle_time();
}

bool Housekeeper::use_idle_time() {
  Parts& parts = volume_.parts();
  const Space::Gauge space = parts.store.transact([&] {
    parts.usage.settle();
    return parts.space.gauge();
  });
  if (space.changes == upkeep_->tidied_after) {
    return fast_band_ && fast_band_->step();
  }
  if (space.prospect < space.marks.idle_goal && upkeep_->patience.lasts(space) &&
      cleaner_->work_toward(0, kMostIdleUtilisation)) {
    upkeep_->cleaned_while_idle = true;
    return true;
  }
  if (std::exchange(upkeep_->cleaned_while_idle, false)) {
    volume_.checkpointer().run();
  }
  upkeep_->tidied_after = space.changes;
  return true;
}

}  // namespace lfs
