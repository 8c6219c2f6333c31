#pragma once

#include <string>

#include "lfs/io/journal_labels.hpp"

namespace tracklfs::lfs {

// Where a volume's commits go: to its own region, or to its journal device.
class JournalHome {
 public:
  // `device` is the volume's. It only reads.
  JournalHome(device::BlockDevice& device, const Superblock& super,
              const CheckpointRecord& checkpoint);

  // Why the journal cannot be had, and what to do. Empty if it can.
  const std::string& problem() const { return problem_; }
  // Throws it.
  void require_present() const;

  // While there is a problem these are the volume's own, which hold none of its commits.
  device::BlockDevice& device() const { return *device_; }
  const journal::JournalRegion& region() const { return region_; }
  bool is_on_own_drive() const { return label_.has_value(); }

  // These come before and after the checkpoint that begins a mount. Wherever the power fails, one
  // of a journal device's stamps names the checkpoint's mount; and by the first commit, none names
  // an earlier one.
  void announce_mount(uint64_t nonce);
  void confirm_mount(uint64_t nonce);

 private:
  device::BlockDevice* device_;
  journal::JournalRegion region_;
  std::string problem_;
  std::optional<JournalLabel> label_;
  size_t stamped_slot_ = 0;
};

}  // namespace tracklfs::lfs
