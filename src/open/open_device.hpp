// A DEVICE as people name it: one drive, an array's members joined by commas, one member that is
// a block device, or UUID=... of an array on block devices. As mount(8) keeps UUID= to itself,
// uuid= means the same.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "device/file_device.hpp"
#include "raid/label.hpp"

namespace tracklfs::open {

// With `degraded`, an array may lack one member. A volume's journal device is opened with it, as
// open_journal_device() says. The clock must outlive the device.
std::unique_ptr<device::BlockDevice> open_device(std::string_view spec, Clock& clock,
                                                 const device::OpenOptions& options = {},
                                                 bool degraded = false,
                                                 std::string_view journal_device = {});

// With `degraded`, naming one member chooses between a mirror's halves that were written apart.
// This throws instead, for callers whose `spec` may be no choice: udev's links lead to either half.
void refuse_if_split(std::string_view spec);

// The drives that `spec` lists, as split_paths() finds them, without opening them.
// Throws if one is empty, or named twice.
std::vector<std::string> listed_drives(std::string_view spec);

// The drives that open_device() opens. Where `spec` leaves an array's members to be found, it
// reads the labels of devices_to_search().
std::vector<std::string> resolve_drives(std::string_view spec);

// The same, but it looks among `candidates` alone.
std::vector<std::string> resolve_drives(std::string_view spec,
                                        const std::vector<std::string>& candidates);

// Those that $TRACKLFS_SEARCH joins by commas, or else the machine's block devices.
std::vector<std::string> devices_to_search();

// The block devices that a folder like /sys/class/block lists, but for those that are empty, and
// those that another is built on, such as the paths of a multipath disk.
std::vector<std::string> block_devices_in(const std::string& folder);

// Whether `drive` is one of `drives`, under whatever name.
bool is_among_drives(std::string_view drive, const std::vector<std::string>& drives);

// The same drive, as named from any working directory.
std::string absolute_drive(std::string_view spec);

// open_drive(), and if that is for writing, mkfs and mount refuse the drive while it is open.
std::unique_ptr<device::BlockDevice> open_member(std::string_view spec, Clock& clock,
                                                 device::OpenOptions options = {});

// Whether something has the drive open for writing.
bool is_in_use(std::string_view drive);

// The label of a drive that may be in use. None if it has none, or cannot be opened.
std::optional<raid::MemberLabel> peek_at_label(std::string_view drive);

}  // namespace tracklfs::open
