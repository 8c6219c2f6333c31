// Moving an unmounted volume's journal to a drive of its own, and back. Each move is one change of
// the superblock, made while the journal is empty, so a power cut leaves either state whole.
#pragma once

#include <memory>
#include <optional>

#include "lfs/io/journal_labels.hpp"

namespace tracklfs::lfs {

// A journal device of this size holds a journal of `journal_bytes`.
uint64_t journal_device_bytes(uint64_t journal_bytes);

// Throws whatever add_journal_device() would refuse in this drive.
void check_journal_device(const device::DeviceInfo& drive);

// Whether `drive` holds only what an unfinished add or drop for this volume has left.
bool is_leftover_journal(device::BlockDevice& device, device::BlockDevice& drive);

struct AddedJournal {
  journal::JournalRegion region;
  journal::Calibration calibration;
};

// Throws unless the volume can be written, and has no journal device. Replays its journal.
void prepare_for_journal_device(device::BlockDevice& device, Clock& clock);

// Overwrites `drive`, which becomes the journal_device() of `device`. The journal is as long as the
// volume's own region, or as the drive allows.
AddedJournal add_journal_device(device::BlockDevice& device,
                                std::shared_ptr<device::BlockDevice> drive, Clock& clock,
                                std::optional<uint64_t> seed = {});

// Replays the journal, and erases its device's label if that can be written. If `device` has been
// opened without it, and it may hold commits, this throws unless `accept_loss`. Returns what was
// lost, or none.
std::optional<std::string> drop_journal_device(device::BlockDevice& device, Clock& clock,
                                               bool accept_loss = false);

}  // namespace tracklfs::lfs
