#pragma once

#include <deque>

#include "crash_simulator/model.hpp"

namespace tracklfs::test {

struct ModelSnapshot {
  // Only one that is kept must survive a crash. The others may, and then whole.
  enum class State { kBeingTaken, kKept, kBeingDeleted };

  std::string name;
  Model files;
  State state = State::kBeingTaken;

  // Throws, and says why, unless it is just what was seen.
  void require_fit(const Sightings& seen) const;
};

// Knows what may and what must survive a crash. Names and attributes change in order, so they must
// be as they were after some operation since the last sync. Each block of a file must be a version
// that it had between its own last sync and that operation.
class Oracle {
 public:
  const Model& current() const { return history_.back(); }

  // The state after an operation that is about to begin, for the caller to change.
  Model& next() { return history_.emplace_back(history_.back()); }
  // That operation was refused, so no crash may leave any of it.
  void retract() { history_.pop_back(); }
  // For a write, which only adds to what the latest state allows.
  Model& latest() { return history_.back(); }
  // A sync has returned.
  void acknowledge_file(Model::Id file);
  void acknowledge_all();

  // The oldest first.
  const std::vector<ModelSnapshot>& snapshots() const { return snapshots_; }
  bool is_taking_a_snapshot() const {
    return !snapshots_.empty() && snapshots_.back().state == ModelSnapshot::State::kBeingTaken;
  }
  // These two come before the operation begins.
  void add_snapshot(const std::string& name);
  void doom_snapshot(const std::string& name);
  // It has been deleted, or was refused.
  void drop_snapshot(const std::string& name);
  // No checkpoint is under way, so those that were being taken have been.
  void acknowledge_snapshots();

  // These throw, and say why, unless a crash may leave what was seen.
  void explain(const SnapshotSightings& seen) const;
  const Model& explain(const Sightings& seen) const;
  // Goes on from what a crash has left.
  void restart_from(const Sightings& seen, const SnapshotSightings& snapshots);

 private:
  std::deque<Model> history_{1};
  std::vector<ModelSnapshot> snapshots_;
};

}  // namespace tracklfs::test
