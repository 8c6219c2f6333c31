#include "crash_simulator/oracle.hpp"

#include <algorithm>

namespace tracklfs::test {

void ModelSnapshot::require_fit(const Sightings& seen) const {
  if (const std::string reason = files.mismatch(seen); !reason.empty()) {
    fail(EIO, "in snapshot {}, {}", name, reason);
  }
}

void Oracle::acknowledge_file(Model::Id file) {
  history_.erase(history_.begin(), history_.end() - 1);
  history_.back().edit(file).contents.make_durable();
}

void Oracle::acknowledge_all() {
  history_.erase(history_.begin(), history_.end() - 1);
  history_.back().make_all_durable();
}

void Oracle::add_snapshot(const std::string& name) {
  snapshots_.push_back({name, current()});
  snapshots_.back().files.make_all_durable();
}

void Oracle::doom_snapshot(const std::string& name) {
  std::ranges::find(snapshots_, name, &ModelSnapshot::name)->state =
      ModelSnapshot::State::kBeingDeleted;
}

void Oracle::drop_snapshot(const std::string& name) {
  snapshots_.erase(std::ranges::find(snapshots_, name, &ModelSnapshot::name));
}

void Oracle::acknowledge_snapshots() {
  for (ModelSnapshot& snapshot : snapshots_) {
    if (snapshot.state == ModelSnapshot::State::kBeingTaken) {
      snapshot.state = ModelSnapshot::State::kKept;
    }
  }
}

void Oracle::explain(const SnapshotSightings& seen) const {
  size_t known = 0;
  for (const ModelSnapshot& snapshot : snapshots_) {
    if (const auto found = seen.find(snapshot.name); found != seen.end()) {
      snapshot.require_fit(found->second);
      ++known;
    } else if (snapshot.state == ModelSnapshot::State::kKept) {
      fail(EIO, "snapshot {} is missing", snapshot.name);
    }
  }
  if (known < seen.size()) {
    fail(EIO, "a snapshot that was deleted or refused is there");
  }
}

const Model& Oracle::explain(const Sightings& seen) const {
  std::string reasons;
  for (size_t index = history_.size(); index-- > 0;) {
    const std::string reason = history_[index].mismatch(seen);
    if (reason.empty()) {
      return history_[index];
    }
    reasons += fmt::format("\n  {} operations after the last sync: {}", index, reason);
  }
  fail(EIO, "no state that a crash may leave fits the volume:{}", reasons);
}

void Oracle::restart_from(const Sightings& seen, const SnapshotSightings& snapshots) {
  explain(snapshots);
  std::erase_if(snapshots_, [&](const auto& each) { return !snapshots.contains(each.name); });
  for (ModelSnapshot& snapshot : snapshots_) {
    snapshot.state = ModelSnapshot::State::kKept;
  }
  Model model = explain(seen);
  model.adopt(seen);
  history_.assign(1, model);
}

}  // namespace tracklfs::test
