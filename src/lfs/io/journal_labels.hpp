// The label and mount stamps of a journal device, and whether they are those of a volume.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "device/block_device.hpp"
#include "lfs/format/checkpoint.hpp"
#include "lfs/format/journal_label.hpp"

namespace tracklfs::lfs {

// None where it is absent, damaged or unreadable.
std::optional<JournalLabel> read_journal_label(device::BlockDevice& drive);
std::optional<uint64_t> read_stamped_nonce(device::BlockDevice& drive, const JournalLabel& label,
                                           size_t slot);
void write_mount_stamp(device::BlockDevice& drive, const JournalLabel& label, size_t slot,
                       uint64_t nonce);

// None if both slots are damaged.
std::optional<CheckpointRecord> read_newest_checkpoint(device::BlockDevice& device,
                                                       const Superblock& super);

// What a drive is to a volume that has a journal device.
struct JournalMatch {
  std::optional<JournalLabel> label;
  std::string fault;        // why it does not hold the journal; empty if it does
  size_t stamped_slot = 0;  // one whose stamp names the checkpoint's mount
};

// `drive` is null if there is none. Without a checkpoint, an old copy passes for the right one.
JournalMatch match_journal_device(device::BlockDevice* drive, const Superblock& super,
                                  const std::optional<CheckpointRecord>& checkpoint);

// What a volume loses if it goes on without its journal, as in "that loses ...".
std::string describe_journal_loss(const std::optional<CheckpointRecord>& checkpoint);
// The fault, and the ways on.
std::string describe_journal_fault(const JournalMatch& match,
                                   const std::optional<CheckpointRecord>& checkpoint);

}  // namespace tracklfs::lfs
