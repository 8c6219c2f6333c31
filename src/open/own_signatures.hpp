// What makes a drive known as a trackLFS volume, a member of an array, or a journal device.
#pragma once

#include <string_view>
#include <vector>

#include "device/block_device.hpp"

namespace tracklfs::open {

struct OwnSignature {
  Sector place;
  std::string_view kind;  // "superblock", "member_label" or "journal_label"
};

// Of any release, intact or not, and with the copies that fsck.lfs would search for. The one at the
// drive's start comes last.
std::vector<OwnSignature> find_own_signatures(device::BlockDevice& drive);

// Durably, and in that order: until the last has gone, the drive still shows what it held.
void erase_own_signatures(device::BlockDevice& drive, std::span<const OwnSignature> signatures);

}  // namespace tracklfs::open
