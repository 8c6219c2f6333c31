// Finding the journal device that a volume asks for.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "device/file_device.hpp"
#include "lfs/format/journal_label.hpp"

namespace tracklfs::open {

// In place of a journal device's name: do without it. Nothing can then write the volume.
inline constexpr std::string_view kNoJournalDevice = "none";

// If the volume on `device` has a journal device, this makes that its journal_device(): the drive
// that is `named`, or else the one among devices_to_search() that has the volume's UUID. Throws
// ENOMEDIUM if it is missing, wrong or stale.
void open_journal_device(device::BlockDevice& device, std::string_view named, Clock& clock,
                         const device::OpenOptions& options);

// Whether the volume on `device` has a journal device that is nowhere to be seen.
bool lacks_journal_device(device::BlockDevice& device, std::string_view named);

// The label of a drive that may be in use. None if it has none, or cannot be opened.
std::optional<lfs::JournalLabel> peek_at_journal_label(std::string_view drive);

}  // namespace tracklfs::open
