#include "raid/member_set.hpp"

#include <bit>

#include "base/log.hpp"
#include "base/random.hpp"

namespace tracklfs::raid {

MemberSet::MemberSet(ArrayLabel label, std::vector<Drive> drives, bool read_only)
    : size_(drives.size()),
      mirror_start_(label.mirror_start),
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
  for (size_t member = 0; member < size_; ++member) {
    if (statuses_[member].state != MemberState::kActive) {
      return member;
    }
  }
  return std::nullopt;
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
  if (!drive || lacking() || has_label(*drive)) {
    return;
  }
  std::unique_lock lock(mutex_);
  if (drives_[member] == drive && !find_lacking()) {
    drop(lock, member, "its label cannot be read");
  }
}

void MemberSet::drop_detached() {
  for (size_t member = 0; member < size_; ++member) {
    const Drive drive = writable(member);
    if (!drive || drive->is_attached()) {
      continue;
    }
    std::unique_lock lock(mutex_);
    if (drives_[member] == drive && find_lacking().value_or(member) == member) {
      drop(lock, member, "it has been disconnected");
    }
  }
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
  if (!prepared || !write_labels(1) || !publish()) {
    fail(EIO, "cannot write the array's labels; check its members");
  }
}

// The first round lets labels that a crash left behind catch up. Two more put a member that is
// absent, or a copy of one made earlier, further behind than a crash can.
bool MemberSet::prepare_to_write() {
  if (announced_ || read_only_) {
    return !read_only_;
  }
  const std::lock_guard writing(label_mutex_);
  if (!announced_) {
    announced_ = write_labels(0) && write_labels(1) && write_labels(1);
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
  std::unique_lock lock(mutex_);
  const MemberBatch::Part* failed = nullptr;
  bool tolerable = true;
  for (const MemberBatch::Part& part : batch.parts()) {
    if (part.request.error != 0 && part.drive == drives_[part.member]) {
      ++statuses_[part.member].write_errors;
      tolerable = tolerable && (failed == nullptr || failed->member == part.member) &&
                  find_lacking().value_or(part.member) == part.member;
      failed = &part;
    }
  }
  if (failed == nullptr || !tolerable) {
    return tolerable;
  }
  drop(lock, failed->member, "a write failed: " + error_text(failed->request.error));
  return true;
}

// Releases the lock.
void MemberSet::drop(std::unique_lock<std::mutex>& lock, size_t member, std::string_view cause) {
  unpublished_ = true;
  statuses_[member].state = MemberState::kFailed;
  const Drive drive = std::exchange(drives_[member], nullptr);
  lock.unlock();
  log(Severity::kError, "{}: dropped from the array, as {}; replace it with lfsctl rebuild",
      drive->info().name, cause);
}

// One round, to every member. The epoch moves on only when all have it, so that no label is ever
// two behind. A step of 0 repeats the last round.
bool MemberSet::write_labels(uint64_t epoch_step) {
  std::unique_lock lock(mutex_);
  ArrayLabel next = label_;
  next.epoch += epoch_step;
  for (size_t member = 0; member < size_ && epoch_step > 0; ++member) {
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
    blocks.push_back(encode_label({next, member}));
    (joins ? first : rest)
        .add(member, drives_[member],
             device::IoRequest::write(label_slot(next.epoch), blocks.back().bytes(), true));
  }
  lock.unlock();
  first.execute();
  rest.execute();
  if (!drop_failed(first) || !drop_failed(rest)) {
    return false;
  }
  lock.lock();
  label_ = next;
  unpublished_ = !std::ranges::equal(label_.members, statuses_, {}, &ArrayLabel::Member::state,
                                     &MemberStatus::state);
  return true;
}

bool MemberSet::readmit(const Drive& drive) {
  const std::optional<MemberLabel> found = read_label(*drive);
  const std::lock_guard writing(label_mutex_);
  const std::lock_guard lock(mutex_);
  if (!found || announced_ || !found->is_current(label_) || found->array.epoch > label_.epoch + 1 ||
      drives_[found->index] || label_.members[found->index].state != MemberState::kRebuilding) {
    return false;
  }
  drives_[found->index] = drive;
  statuses_[found->index] = {label_.members[found->index].counts, drive->info().name,
                             MemberState::kRebuilding};
  return true;
}

void MemberSet::replace(const Drive& drive, const StripeMap& map) {
  const size_t member = lacking().value();
  {
    const std::lock_guard lock(mutex_);
    drives_[member] = nullptr;
    statuses_[member].state = MemberState::kFailed;
    unpublished_ = true;
  }
  const bool prepared = prepare_to_write();
  const std::lock_guard writing(label_mutex_);
  if (!prepared || !publish()) {
    fail(EIO, "cannot write the array's labels; check its members");
  }
  ArrayLabel next = label();
  next.members[member] = {entropy(), MemberState::kRebuilding};
  next.rebuilt_until = {};
  enrol_member(*drive, {next, member}, map);
  {
    const std::lock_guard lock(mutex_);
    label_ = next;
    drives_[member] = drive;
    statuses_[member] = {{}, drive->info().name, MemberState::kRebuilding};
  }
  if (!write_labels(1) || !publish()) {
    fail(EIO, "cannot write the array's labels; check its members");
  }
}

void MemberSet::record_rebuilt(const Drive& drive, std::optional<Sector> until) {
  const std::lock_guard writing(label_mutex_);
  {
    const std::lock_guard lock(mutex_);
    const std::optional<size_t> member = find_lacking();
    if (!member || drives_[*member] != drive) {
      fail(EIO, "{}: failed during the rebuild; use another drive", drive->info().name);
    }
    label_.rebuilt_until = until.value_or(Sector{});
    statuses_[*member].state = until ? MemberState::kRebuilding : MemberState::kActive;
  }
  if (!write_labels(1) || !publish()) {
    fail(EIO, "cannot write the array's labels; check its members");
  }
}

}  // namespace tracklfs::raid
