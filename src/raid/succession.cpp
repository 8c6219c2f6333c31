// The part of MemberSet that replaces a member while it still works.
//
// The members' labels name the successor for as long as it has had every write. Its own label is
// that of a drive whose rebuild has not begun, at epoch 0, so nothing takes it for a member.
#include "base/log.hpp"
#include "base/random.hpp"
#include "raid/member_set.hpp"
#include "raid/planned_drive.hpp"

namespace tracklfs::raid {

MemberSet::Successor MemberSet::successor() const {
  const std::lock_guard lock(mutex_);
  if (!successor_) {
    return {};
  }
  return {label_.successor->member, successor_, label_.successor->copied_until};
}

std::array<Drive, 2> MemberSet::writers(size_t member) const {
  const std::lock_guard lock(mutex_);
  return {drives_[member], successor_ && label_.successor->member == member ? successor_ : nullptr};
}

void MemberSet::enrol_successor(size_t member, const Drive& drive,
                                const std::optional<ChunkPlan>& plan) {
  require_labels(prepare_to_write());
  const std::lock_guard writing(label_mutex_);
  drop_successor();
  require_labels(publish());

  MemberLabel own{label(), member};
  own.array.epoch = 0;
  own.array.members[member] = {entropy(), MemberState::kRebuilding};
  const Drive planned = enrol_with_plan(drive, own, map(), plan);
  {
    const std::lock_guard lock(mutex_);
    successor_ = planned;
    successor_entry_ = own.array.members[member];
    label_.successor = {member, successor_entry_.identity};
  }
  write_labels_or_fail();
}

void MemberSet::readmit_successor(const Drive& drive) {
  const std::lock_guard writing(label_mutex_);
  const std::optional<MemberLabel> own = read_label(*drive);
  if (announced_ || !own || !own->is_successor(label()) || successor().drive ||
      drive->info().whole().end() < map().member_end(own->index)) {
    return;
  }
  const Drive planned = try_with_its_plan(drive, *own, map());
  const std::lock_guard lock(mutex_);
  successor_ = planned;
  successor_entry_ = own->array.members[own->index];
}

MemberSet::Successor MemberSet::require_successor() const {
  Successor found = successor();
  if (!found.drive) {
    fail(EIO, "the new drive has failed; the member keeps its place, so use another drive");
  }
  return found;
}

void MemberSet::record_copied(Sector until) {
  const std::lock_guard writing(label_mutex_);
  require_successor();
  {
    const std::lock_guard lock(mutex_);
    label_.successor->copied_until = until;
  }
  write_labels_or_fail();
}

// The successor hears first, while the member can still keep its place.
Drive MemberSet::promote_successor() {
  const std::lock_guard writing(label_mutex_);
  const Successor heir = require_successor();
  ArrayLabel next = label();
  next.members[heir.member] = successor_entry_;
  next.members[heir.member].state = MemberState::kActive;
  next.members[heir.member].left_epoch = next.epoch;
  next.successor.reset();
  MemberLabel own{next, heir.member};
  ++own.array.epoch;
  try {
    heir.drive->flush();
    write_label(*heir.drive, own, map());
  } catch (const Error& error) {
    log_message(Severity::kError, error.what());
    drop_successor();
  }

  std::unique_lock lock(mutex_);
  if (!successor_) {
    lock.unlock();
    require_labels(publish());
    require_successor();
  }
  Drive retired = std::exchange(drives_[heir.member], std::exchange(successor_, nullptr));
  statuses_[heir.member] = {{}, heir.drive->info().name, MemberState::kActive};
  returning_.erase(heir.member);
  label_ = next;
  unpublished_ = true;
  lock.unlock();
  // Twice, so that no slot names the old drive.
  write_labels_or_fail();
  write_labels_or_fail();
  return retired;
}

void MemberSet::drop_successor() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(successor_, nullptr)) {
    unpublished_ = true;
  }
}

void MemberSet::drop_failed_successor(const MemberBatch& batch) {
  std::unique_lock lock(mutex_);
  for (const MemberBatch::Part& part : batch.parts()) {
    if (part.request.error != 0 && part.drive == successor_) {
      successor_ = nullptr;
      unpublished_ = true;
      lock.unlock();
      log(Severity::kError, "{}: will not replace a member, as a write failed: {}",
          part.drive->info().name, error_text(part.request.error));
      return;
    }
  }
}

}  // namespace tracklfs::raid
