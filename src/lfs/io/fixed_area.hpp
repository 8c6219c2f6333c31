// The superblocks and checkpoint slots, which lie at fixed places.
#pragma once

#include <array>
#include <optional>

#include "device/block_device.hpp"
#include "lfs/format/checkpoint.hpp"

namespace tracklfs::lfs {

// Each copy, or none where it is unreadable or damaged.
using SuperblockCopies = std::array<std::optional<Superblock>, 2>;
using CheckpointCopies = std::array<std::optional<CheckpointRecord>, 2>;

// None where it is unreadable or damaged.
std::optional<Superblock> read_superblock(device::BlockDevice& device, Sector place);
// The two near the start.
SuperblockCopies read_superblocks(device::BlockDevice& device);
// The first, or the second if the first is merely torn or has a bad sector. None if the first has
// been overwritten, since the device may have been given to another use.
std::optional<Superblock> read_current_superblock(device::BlockDevice& device);
CheckpointCopies read_checkpoints(device::BlockDevice& device, const Superblock& super);

// A device may end before its volume does, as after a copy to a slightly smaller drive. What is
// left can be read. It can be written too if little is missing, and none of that is in use.
bool is_badly_truncated(const Shape& shape, const device::DeviceInfo& info);
std::string describe_truncation(const Shape& shape, const device::DeviceInfo& info);
[[noreturn]] void refuse_truncated_device(const Shape& shape, const device::DeviceInfo& info);

// Throws unless this release may write the volume on this device.
void require_writable_layout(const Superblock& super, const device::DeviceInfo& info);
// Says whether the device holds a damaged volume, or none.
[[noreturn]] void refuse_without_first_superblock(device::BlockDevice& device);
// Throws unless the device holds a volume that can be used in the way asked. A reader makes do with
// either near copy. A writer needs the current superblock, and rewrites a first copy that is not
// it.
Superblock load_superblock(device::BlockDevice& device, bool for_writing);
// Throws unless the device is large enough for `super`, and of its kind.
void require_matching_device(const Superblock& super, const device::DeviceInfo& info);

// Gives `super` its checksum, and writes every copy. The first is written last, and alone decides.
// It is also written over the far copies at `former_places`, where it does not count.
void update_superblocks(device::BlockDevice& device, Superblock super,
                        std::span<const Sector> former_places = {});
// A power cut during that leaves copies with a change that does not count. A writer first brings
// them in line with `super`, since one of them may later have to stand in for it.
void settle_superblocks(device::BlockDevice& device, const Superblock& super);

// Throws if both are lost.
const CheckpointRecord& newest_checkpoint(const CheckpointCopies& copies,
                                          const device::BlockDevice& device);

// Durably writes one block.
void write_fixed_block(device::BlockDevice& device, Sector sector, Bytes block);

// Makes what was read durable, and both slots the same. A writer does this first: it will reuse
// space that only an older slot refers to.
void equalise_checkpoints(device::BlockDevice& device, const CheckpointCopies& copies);

}  // namespace tracklfs::lfs
