#include "raid/member_set.hpp"

#include <algorithm>
#include <bit>

#include "base/log.hpp"
#include "base/random.hpp"
#include "raid/planned_drive.hpp"

namespace tracklfs::raid {

MemberSet::MemberSet(ArrayLabel label, StripeMap map, std::vector<Drive> drives, bool read_only)
    : size_(drives.size()),
      as_opened_(label),
      maps_{std::move(map)},
      map_(&maps_.front()),
      read_only_(read_only),
      label_(std::move(label)),
      drives_(std::move(drives)),
      statuses_(size_) {
  for (size_t member = 0; member < size_; ++member) {
    const ArrayLabel::Member& stored = label_.members[member];
    if (drives_[member]) {
      statuses_[member] = {stored.counts, drives_[member]->info().name, stored.state};
    } else {
      statuses_[member] = {stored.counts, "", MemberState::kFailed};
    }
  }
}

ArrayLabel MemberSet::label() const {
  const std::lock_guard lock(mutex_);
  return label_;
}

std::vector<MemberStatus> MemberSet::statuses() const {
  const std::lock_guard lock(mutex_);
  return statuses_;
}

std::optional<size_t> MemberSet::lacking() const {
  const std::lock_guard lock(mutex_);
  return find_lacking();
}

std::optional<size_t> MemberSet::find_lacking() const {
  for (const MemberState state : {MemberState::kRebuilding, MemberState::kFailed}) {
    const auto found = std::ranges::find(statuses_, state, &MemberStatus::state);
    if (found != statuses_.end()) {
      return found - statuses_.begin();
    }
  }
  return std::nullopt;
}

bool MemberSet::can_spare(size_t member) const {
  const std::lock_guard lock(mutex_);
  return could_do_without({&member, 1});
}

bool MemberSet::could_do_without(std::span<const size_t> members) const {
  size_t left = 0;
  for (size_t member = 0; member < size_; ++member) {
    const bool stays = std::ranges::find(members, member) == members.end();
    left += stays && statuses_[member].state == MemberState::kActive ? 1 : 0;
  }
  return left >= (is_mirror() ? 1 : size_ - 1);
}

Drive MemberSet::readable(size_t member) const {
  const std::lock_guard lock(mutex_);
  return statuses_[member].state == MemberState::kActive ? drives_[member] : nullptr;
}

Drive MemberSet::writable(size_t member) const {
  const std::lock_guard lock(mutex_);
  return drives_[member];
}

void MemberSet::note_read_error(size_t member) {
  {
    const std::lock_guard lock(mutex_);
    ++statuses_[member].read_errors;
  }
  examine(member);
}

void MemberSet::examine(size_t member) {
  const Drive drive = readable(member);
  if (drive && can_spare(member) && !has_label(*drive)) {
    drop_if_spare(member, drive, "its label cannot be read");
  }
}

void MemberSet::drop_detached() {
  for (size_t member = 0; member < size_; ++member) {
    if (const Drive drive = writable(member); drive && !drive->is_attached()) {
      drop_if_spare(member, drive, "it has been disconnected");
    }
  }
}

void MemberSet::note_unrepaired(Sector block) {
  static constexpr size_t kMaxRemembered = 1'000'000;
  const std::lock_guard lock(mutex_);
  if (unrepaired_.size() < kMaxRemembered) {
    unrepaired_.insert(block);
  }
}

uint64_t MemberSet::unrepaired_blocks() const {
  const std::lock_guard lock(mutex_);
  return unrepaired_.size();
}

void MemberSet::forget_unrepaired() {
  const std::lock_guard lock(mutex_);
  unrepaired_.clear();
}

// Storing a member's counts whenever they pass a power of two costs little, and a crash then loses
// less than half.
void MemberSet::count_repair(std::optional<size_t> culprit, uint64_t blocks) {
  repaired_blocks_ += blocks;
  if (!culprit) {
    return;
  }
  std::unique_lock lock(mutex_);
  ErrorCounts& counts = statuses_[*culprit];
  counts.repaired_blocks += blocks;
  const bool due = std::bit_floor(counts.total()) > label_.members[*culprit].counts.total();
  lock.unlock();
  if (due) {
    store_counts();
  }
}

bool MemberSet::counts_are_stored() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::equal(label_.members, statuses_, std::equal_to<ErrorCounts>(),
                            &ArrayLabel::Member::counts);
}

// After a failure the counts still differ, so the next flush tries again.
bool MemberSet::store_counts() {
  if (!announced_ || !repairing() || counts_are_stored()) {
    return true;
  }
  const std::lock_guard writing(label_mutex_);
  return write_labels(1);
}

void MemberSet::clear_counts() {
  const bool prepared = prepare_to_write();
  const std::lock_guard writing(label_mutex_);
  if (prepared) {
    const std::lock_guard lock(mutex_);
    std::ranges::for_each(statuses_, [](ErrorCounts& counts) { counts = {}; });
  }
  require_labels(prepared && write_labels(1) && publish());
}

// The first round lets labels that a crash left behind catch up. Two more put a member that is
// absent, or a copy of one made earlier, further behind than a crash can. A part of a mirror
// takes one more, which also puts it further ahead than a crash can: see written_apart().
bool MemberSet::prepare_to_write() {
  if (announced_ || read_only_) {
    return !read_only_;
  }
  const std::lock_guard writing(label_mutex_);
  if (!announced_) {
    announced_ = write_labels(0) && write_labels(1) && write_labels(1) &&
                 (!is_mirror() || !lacking() || write_labels(1));
  }
  return announced_;
}

bool MemberSet::record_results(const MemberBatch& batch) {
  if (!drop_failed(batch)) {
    return false;
  }
  if (!unpublished_ || read_only_) {
    return true;
  }
  if (!prepare_to_write()) {
    return false;
  }
  const std::lock_guard writing(label_mutex_);
  return publish();
}

bool MemberSet::publish() {
  while (unpublished_) {
    if (!write_labels(1)) {
      return false;
    }
  }
  return true;
}

bool MemberSet::drop_failed(const MemberBatch& batch) {
  drop_failed_successor(batch);
  std::unique_lock lock(mutex_);
  std::vector<size_t> failed;
  int error = 0;
  for (const MemberBatch::Part& part : batch.parts()) {
    if (part.request.error != 0 && part.drive == drives_[part.member]) {
      ++statuses_[part.member].write_errors;
      error = part.request.error;
      if (std::ranges::find(failed, part.member) == failed.end()) {
        failed.push_back(part.member);
      }
    }
  }
  if (failed.empty() || !could_do_without(failed)) {
    return failed.empty();
  }
  std::vector<Drive> dropped(failed.size());
  std::ranges::transform(failed, dropped.begin(), std::bind_front(&MemberSet::drop, this));
  lock.unlock();
  for (const Drive& drive : dropped) {
    log_drop(drive, "a write failed: " + error_text(error));
  }
  return true;
}

void MemberSet::drop_if_spare(size_t member, const Drive& drive, std::string_view cause) {
  std::unique_lock lock(mutex_);
  if (drives_[member] == drive && could_do_without({&member, 1})) {
    drop(member);
    lock.unlock();
    log_drop(drive, cause);
  }
}

// Under the lock.
Drive MemberSet::drop(size_t member) {
  unpublished_ = true;
  statuses_[member].state = MemberState::kFailed;
  return std::exchange(drives_[member], nullptr);
}

void MemberSet::log_drop(const Drive& drive, std::string_view cause) const {
  log(Severity::kError, "{}: dropped from the {}, as {}; replace it with lfsctl rebuild",
      drive->info().name, is_mirror() ? "mirror" : "array", cause);
}

// One round, to every member. The epoch moves on only when all have it, so that no label is ever
// two behind. A step of 0 repeats the last round.
bool MemberSet::write_labels(uint64_t epoch_step) {
  std::unique_lock lock(mutex_);
  ArrayLabel next = label_;
  next.epoch += epoch_step;
  bool leaves = false;
  const bool loses_successor = epoch_step > 0 && next.successor && !successor_;
  if (loses_successor) {
    next.successor.reset();
  }
  for (size_t member = 0; member < size_ && epoch_step > 0; ++member) {
    if (statuses_[member].state == MemberState::kFailed &&
        label_.members[member].state != MemberState::kFailed) {
      next.members[member].left_epoch = label_.epoch;
      leaves = true;
    }
    next.members[member].state = statuses_[member].state;
    next.members[member].counts = statuses_[member];
  }
  // A member that has been rebuilt hears so first. Were a crash to leave the news with one of the
  // others alone, losing that one would leave two lacking.
  std::vector<AlignedBuffer> blocks;
  MemberBatch first;
  MemberBatch rest;
  for (size_t member = 0; member < size_; ++member) {
    const bool joins = label_.members[member].state == MemberState::kRebuilding &&
                       next.members[member].state == MemberState::kActive;
    if (!drives_[member]) {
      continue;
    }
    for (auto& [slot, block] : encode_label(*drives_[member], {next, member}, map())) {
      const Bytes bytes = blocks.emplace_back(std::move(block)).bytes();
      (joins ? first : rest)
          .add(member, drives_[member], device::IoRequest::write(slot, bytes, true));
    }
  }
  lock.unlock();
  first.execute();
  rest.execute();
  if (!drop_failed(first) || !drop_failed(rest)) {
    return false;
  }
  lock.lock();
  label_ = next;
  // A mirror may now rest on one drive. Were its other slot to call the member active still, one
  // bad sector would make that member current again. The same goes for a successor.
  unpublished_ = (leaves && is_mirror()) || loses_successor || (label_.successor && !successor_) ||
                 !std::ranges::equal(label_.members, statuses_, {}, &ArrayLabel::Member::state,
                                     &MemberStatus::state);
  return true;
}

bool MemberSet::readmit(const Drive& drive) {
  const std::optional<MemberLabel> found = read_label(*drive);
  const Drive planned = found ? try_with_its_plan(drive, *found, map()) : nullptr;
  const std::lock_guard writing(label_mutex_);
  const std::lock_guard lock(mutex_);
  if (!planned || announced_ || !found->is_current(label_) ||
      found->array.epoch > label_.epoch + 1 || drives_[found->index] ||
      label_.members[found->index].state != MemberState::kRebuilding) {
    return false;
  }
  drives_[found->index] = planned;
  statuses_[found->index] = {label_.members[found->index].counts, drive->info().name,
                             MemberState::kRebuilding};
  return true;
}

void MemberSet::require_labels(bool written) {
  if (!written) {
    fail(EIO, "cannot write the array's labels; check its members");
  }
}

void MemberSet::write_labels_or_fail() {
  require_labels(write_labels(1) && publish());
}

// Both slots get the new version, so that an older release cannot go on from the other.
void MemberSet::upgrade_labels() {
  require_labels(prepare_to_write());
  const std::lock_guard writing(label_mutex_);
  ArrayLabel next = label();
  next.version = kLabelVersion;
  for (size_t member = 0; member < size_; ++member) {
    if (const Drive drive = writable(member)) {
      mend_stripe_map(*drive, {next, member}, map());
    }
  }
  {
    const std::lock_guard lock(mutex_);
    label_.version = kLabelVersion;
  }
  write_labels_or_fail();
  write_labels_or_fail();
}

// Both slots are written, so that neither has the old size or name.
void MemberSet::resize(StripeMap resized, std::optional<uint64_t> member_bytes) {
  require_labels(prepare_to_write());
  const std::lock_guard writing(label_mutex_);
  ArrayLabel next = label();
  next.in_place_sectors = resized.is_identity() ? resized.end().value : 0;
  next.stripes = static_cast<uint32_t>(resized.stripe_count());
  for (size_t member = 0; member < size_; ++member) {
    if (const Drive drive = writable(member)) {
      drive->use_size(member_bytes.value_or(drive->measure()));
      follow_resize(drive, {next, member}, resized);
      mend_stripe_map(*drive, {next, member}, resized);
    }
  }
  {
    const std::lock_guard lock(mutex_);
    label_ = next;
    map_ = &maps_.emplace_back(std::move(resized));
  }
  write_labels_or_fail();
  write_labels_or_fail();
}

// Every member knows of the new identity before any has it.
void MemberSet::rename(const Uuid& uuid) {
  require_labels(prepare_to_write());
  const std::lock_guard writing(label_mutex_);
  const auto relabel = [&](const std::function<void()>& edit) {
    {
      const std::lock_guard lock(mutex_);
      edit();
    }
    write_labels_or_fail();
    write_labels_or_fail();
  };
  relabel([&] { label_.next_identity = entropy() | 1; });
  relabel([&] {
    label_.identity = std::exchange(label_.next_identity, 0);
    label_.uuid = uuid;
  });
}

// The labels say that the place is empty before its next holder is written to.
void MemberSet::vacate(size_t member) {
  if (successor().member == member) {
    drop_successor();
  }
  {
    const std::lock_guard lock(mutex_);
    drop(member);
    returning_.erase(member);
  }
  const bool prepared = prepare_to_write();
  const std::lock_guard writing(label_mutex_);
  require_labels(prepared && publish());
}

// `next` is on the drive already. The others hear of it now.
void MemberSet::admit(size_t member, const Drive& drive, const ArrayLabel& next) {
  {
    const std::lock_guard lock(mutex_);
    label_ = next;
    drives_[member] = drive;
    statuses_[member] = {next.members[member].counts, drive->info().name, MemberState::kRebuilding};
  }
  write_labels_or_fail();
}

void MemberSet::replace(const Drive& drive, const std::optional<ChunkPlan>& plan) {
  const size_t member = lacking().value();
  vacate(member);
  const std::lock_guard writing(label_mutex_);
  ArrayLabel next = label();
  next.members[member] = {entropy(), MemberState::kRebuilding, {}, next.members[member].left_epoch};
  next.rebuilt_until = {};
  next.changed_since = 0;
  MemberLabel own{next, member};
  const Drive planned = enrol_with_plan(drive, own, map(), plan);
  admit(member, planned, own.array);
}

void MemberSet::note_returning(size_t member, const Drive& drive) {
  const std::lock_guard lock(mutex_);
  returning_[member] = drive;
  statuses_[member].name = drive->info().name;
}

Drive MemberSet::returning(size_t member) const {
  const std::lock_guard lock(mutex_);
  const auto found = returning_.find(member);
  return found == returning_.end() ? nullptr : found->second;
}

// Its own labels say what it lacks before it takes any write, after which nothing else would.
void MemberSet::take_back(size_t member, const Drive& drive, uint32_t generation) {
  vacate(member);
  const std::lock_guard writing(label_mutex_);
  ArrayLabel next = label();
  next.members[member].state = MemberState::kRebuilding;
  next.rebuilt_until = {};
  next.changed_since = generation;
  mend_stripe_map(*drive, {next, member}, map());
  const Drive planned = with_its_plan(drive, {next, member}, map());
  write_label(*drive, {next, member}, map());
  admit(member, planned, next);
}

void MemberSet::rule_out_catching_up() {
  if (!is_mirror() || !lacking() || !prepare_to_write()) {
    return;
  }
  const std::lock_guard writing(label_mutex_);
  {
    const std::lock_guard lock(mutex_);
    label_.rebuilt_until = {};
    label_.changed_since = 0;
    for (size_t member = 0; member < size_; ++member) {
      if (!drives_[member]) {
        label_.members[member].identity = entropy();
      }
    }
    returning_.clear();
  }
  write_labels_or_fail();
}

void MemberSet::record_rebuilt(const Drive& drive, std::optional<Sector> until) {
  const std::lock_guard writing(label_mutex_);
  {
    const std::lock_guard lock(mutex_);
    const std::optional<size_t> member = find_lacking();
    if (!member || without_plan(drives_[*member]) != without_plan(drive)) {
      fail(EIO, "{}: failed during the rebuild; use another drive", drive->info().name);
    }
    label_.rebuilt_until = until.value_or(Sector{});
    statuses_[*member].state = until ? MemberState::kRebuilding : MemberState::kActive;
  }
  write_labels_or_fail();
}

}  // namespace tracklfs::raid
