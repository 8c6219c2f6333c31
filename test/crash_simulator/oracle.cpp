#include "crash_simulator/oracle.hpp"

namespace tracklfs::test {

void Oracle::acknowledge_file(Model::Id file) {
  history_.erase(history_.begin(), history_.end() - 1);
  history_.back().edit(file).contents.make_durable();
}

void Oracle::acknowledge_all() {
  history_.erase(history_.begin(), history_.end() - 1);
  history_.back().make_all_durable();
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

void Oracle::restart_from(const Sightings& seen) {
  Model model = explain(seen);
  model.adopt(seen);
  history_.assign(1, model);
}

}  // namespace tracklfs::test
