// What else a device may hold, as libblkid sees it. It does not know trackLFS.
#pragma once

#include <string>
#include <vector>

namespace tracklfs::device {

// A partition table without partitions holds nothing, and may be our own InUseMark.
enum class EmptyTable { kReport, kIgnore };

// File systems, array members and partition tables, such as "ext4 labelled 'home'".
std::vector<std::string> find_signatures(const std::string& path,
                                         EmptyTable empty_table = EmptyTable::kReport);

// Erases the magic numbers of all those, and their backup superblocks, durably. The caller holds
// the device's lock.
void wipe_signatures(const std::string& path);

}  // namespace tracklfs::device
