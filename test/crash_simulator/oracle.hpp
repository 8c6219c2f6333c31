#pragma once

#include <deque>

#include "crash_simulator/model.hpp"

namespace tracklfs::test {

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

  // Throws, and says why, unless a crash may leave what was seen.
  const Model& explain(const Sightings& seen) const;
  // Goes on from what a crash has left.
  void restart_from(const Sightings& seen);

 private:
  std::deque<Model> history_{1};
};

}  // namespace tracklfs::test
