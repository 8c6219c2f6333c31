#include "lfs/store/snapshot_set.hpp"

#include <algorithm>

namespace tracklfs::lfs {

const Snapshot* SnapshotSet::first_from(Generation generation) const {
  const auto found = kept_.lower_bound(generation);
  return found == kept_.end() ? nullptr : &found->second;
}

const Snapshot* SnapshotSet::last_before(Generation generation) const {
  const auto after = kept_.lower_bound(generation);
  return after == kept_.begin() ? nullptr : &std::prev(after)->second;
}

const Snapshot* SnapshotSet::numbered(SnapshotNumber number) const {
  const auto found = numbers_.find(number);
  return found == numbers_.end() ? nullptr : &kept_.at(found->second);
}

const Snapshot* SnapshotSet::named(std::string_view name) const {
  const auto found = std::ranges::find_if(kept_, [&](const auto& entry) {
    const SnapshotRecord& record = entry.second.record;
    return record.state == SnapshotRecord::State::kKept && record.name_text() == name;
  });
  return found == kept_.end() ? nullptr : &found->second;
}

// It has no number, since nobody browses it.
const Snapshot* SnapshotSet::receive_base() const {
  return numbered(0);
}

std::optional<size_t> SnapshotSet::free_slot() const {
  for (size_t slot = 0; slot < kMaxSnapshots; ++slot) {
    if (!kept_slots_.contains(slot) && !draining_.contains(slot)) {
      return slot;
    }
  }
  return std::nullopt;
}

// Numbers go round, so that the kernel has long forgotten a deleted snapshot's inodes.
SnapshotNumber SnapshotSet::free_number_after(SnapshotNumber last) const {
  do {
    last = static_cast<SnapshotNumber>(last % kMaxSnapshotNumber + 1);
  } while (numbers_.contains(last));
  return last;
}

void SnapshotSet::forget(size_t slot) {
  draining_.erase(slot);
  if (const auto found = kept_slots_.find(slot); found != kept_slots_.end()) {
    numbers_.erase(kept_.at(found->second).record.number);
    kept_.erase(found->second);
    kept_slots_.erase(found);
  }
}

bool SnapshotSet::put(const Snapshot& snapshot, Timestamp now) {
  const SnapshotRecord& record = snapshot.record;
  if (record.has_files() && (kept_.contains(record.generation) || numbered(record.number))) {
    return false;
  }
  forget(snapshot.slot);
  if (record.has_files()) {
    kept_[record.generation] = snapshot;
    kept_slots_[snapshot.slot] = record.generation;
    numbers_[record.number] = record.generation;
  } else if (record.state != SnapshotRecord::State::kFree) {
    draining_[snapshot.slot] = snapshot;
  }
  directory_.links = static_cast<uint32_t>(2 + kept_.size() - numbers_.count(0));
  directory_.mtime = directory_.ctime = directory_.atime =
      DiskTime::of(std::max(now, directory_.mtime.value()));
  return true;
}

}  // namespace tracklfs::lfs
