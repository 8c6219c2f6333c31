#include "lfs/sync/journal_home.hpp"

#include "base/error.hpp"

namespace tracklfs::lfs {

JournalHome::JournalHome(device::BlockDevice& device, const Superblock& super,
                         const CheckpointRecord& checkpoint)
    : device_(&device), region_(super.journal_region()) {
  if (!super.has_journal_device()) {
    return;
  }
  const JournalMatch match = match_journal_device(device.journal_device().get(), super, checkpoint);
  if (!match.fault.empty()) {
    problem_ = describe_journal_fault(match, checkpoint);
    return;
  }
  device_ = device.journal_device().get();
  region_ = match.label->journal_region();
  label_ = match.label;
  stamped_slot_ = match.stamped_slot;
}

void JournalHome::require_present() const {
  if (!problem_.empty()) {
    fail(ENOMEDIUM, "{}: {}", device_->info().name, problem_);
  }
}

void JournalHome::announce_mount(uint64_t nonce) {
  if (!label_) {
    return;
  }
  try {
    device_->flush();  // the stamp that was read may so far be only in the drive's cache
    write_mount_stamp(*device_, *label_, 1 - stamped_slot_, nonce);
  } catch (const Error& error) {
    fail(error.code(), "{}; lfsctl journal drop gives this journal device up, and loses nothing",
         error.what());
  }
}

void JournalHome::confirm_mount(uint64_t nonce) {
  if (label_) {
    const size_t outdated = stamped_slot_;
    stamped_slot_ = 1 - outdated;
    write_mount_stamp(*device_, *label_, outdated, nonce);
  }
}

}  // namespace tracklfs::lfs
