#include "lfs/io/fixed_area.hpp"

#include <algorithm>

#include "base/aligned_buffer.hpp"
#include "base/log.hpp"
#include "lfs/format/checksum.hpp"
#include "lfs/io/far_superblocks.hpp"

namespace tracklfs::lfs {
namespace {

template <typename Parse>
auto read_fixed_block(device::BlockDevice& device, Sector sector, const Parse& parse)
    -> decltype(parse(Bytes{})) {
  if (!device.info().whole().contains(Extent{sector, kSectorsPerBlock})) {
    return std::nullopt;
  }
  AlignedBuffer buffer(kBlockBytes);
  device::IoRequest request = device::IoRequest::read(sector, buffer.bytes());
  device.execute(request);
  const auto is_right = [&](Bytes bytes) { return parse(bytes).has_value(); };
  if ((request.error == 0 && is_right(buffer.bytes())) ||
      device.heal(sector, buffer.bytes(), is_right)) {
    return parse(buffer.bytes());
  }
  return std::nullopt;
}

// Another than the empty one that is our own mark.
bool holds_partition_table(Bytes block, const Superblock& intact) {
  const auto& found = view_as<Superblock>(block);
  return found.mark.is_set() && (found.magic != intact.magic || !all_zero(found.mark.zeros));
}

// A partition table takes only one sector too.
bool differs_by_a_bad_sector(Bytes block, const Superblock& intact) {
  unsigned differing = 0;
  for (uint64_t offset = 0; offset < kBlockBytes; offset += kSectorBytes) {
    const bool same = std::ranges::equal(block.subspan(offset, kSectorBytes),
                                         bytes_of(intact).subspan(offset, kSectorBytes));
    differing += same ? 0 : 1;
  }
  return differing <= 1 && !holds_partition_table(block, intact);
}

// Whether the first superblock is torn or has a bad sector, rather than having been overwritten.
bool has_lost_first_by_accident(device::BlockDevice& device, const Superblock& second) {
  const auto if_torn = [&](Bytes block) {
    return is_torn_copy(block, second) ? std::optional(second) : std::nullopt;
  };
  if (read_fixed_block(device, kSuperblockSectors[0], if_torn)) {
    return true;
  }
  AlignedBuffer block(kBlockBytes);
  device::IoRequest request = device::IoRequest::read(kSuperblockSectors[0], block.bytes());
  device.execute(request);
  return (request.error != 0 || differs_by_a_bad_sector(block.bytes(), second)) &&
         read_checkpoints(device, second)[0];
}

}  // namespace

// So little comes out of the slack, and leaves the cleaner room even on a full volume.
bool is_badly_truncated(const Shape& shape, const device::DeviceInfo& info) {
  return info.whole().sectors < shape.volume_sectors - shape.segment_area.sectors / 64;
}

std::string describe_truncation(const Shape& shape, const device::DeviceInfo& info) {
  return fmt::format("the device is truncated: it has {} of the volume's {} bytes", info.size_bytes,
                     shape.volume_sectors * kSectorBytes);
}

void refuse_truncated_device(const Shape& shape, const device::DeviceInfo& info) {
  fail(EINVAL, "{}: {}; give it back its size, or mount it with -o ro and copy the files off",
       info.name, describe_truncation(shape, info));
}

void require_writable_layout(const Superblock& super, const device::DeviceInfo& info) {
  if (info.read_only) {
    fail(EROFS, "{}: the device is read-only; mount it with -o ro", info.name);
  }
  if (const uint64_t unknown = super.read_only_features & ~kKnownReadOnlyFeatures; unknown != 0) {
    fail(ENOTSUP,
         "{}: the volume uses the unknown feature {:#x}; mount it with -o ro, or use a "
         "newer trackLFS",
         info.name, unknown);
  }
  if (is_badly_truncated(super.shape(), info)) {
    refuse_truncated_device(super.shape(), info);
  }
  if (super.write_unit_bytes < info.logical_sector_bytes) {
    fail(EINVAL,
         "{}: the volume was made for sectors of {} bytes, and this device has {}; "
         "mount it with -o ro and copy the files off",
         info.name, super.write_unit_bytes.value(), info.logical_sector_bytes);
  }
}

std::optional<Superblock> read_superblock(device::BlockDevice& device, Sector place) {
  try {
    return read_fixed_block(device, place, parse_superblock);
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", device.info().name, error.what());
  }
}

SuperblockCopies read_superblocks(device::BlockDevice& device) {
  return {read_superblock(device, kSuperblockSectors[0]),
          read_superblock(device, kSuperblockSectors[1])};
}

std::optional<Superblock> read_current_superblock(device::BlockDevice& device) {
  const auto [first, second] = read_superblocks(device);
  return !first && second && has_lost_first_by_accident(device, *second) ? second : first;
}

CheckpointCopies read_checkpoints(device::BlockDevice& device, const Superblock& super) {
  const auto parse = [&](Bytes block) { return parse_checkpoint(block, super); };
  return {read_fixed_block(device, kCheckpointSectors[0], parse),
          read_fixed_block(device, kCheckpointSectors[1], parse)};
}

void refuse_without_first_superblock(device::BlockDevice& device) {
  const std::string& name = device.info().name;
  const std::optional<FarSuperblock> far = find_far_superblock(device);
  if (!far && !read_superblock(device, kSuperblockSectors[1])) {
    fail(EINVAL, "{}: not a trackLFS volume: it has no superblock; check the device's name", name);
  }
  fail(EUCLEAN,
       "{}: the start of the volume is damaged, but a copy of its superblock remains at offset {}; "
       "if the device should still hold this volume, run fsck.lfs -y",
       name, byte_offset(far ? far->place : kSuperblockSectors[1]));
}

Superblock load_superblock(device::BlockDevice& device, bool for_writing) {
  const device::DeviceInfo& info = device.info();
  const auto [first, second] = read_superblocks(device);
  if (!first && (!second || (for_writing && !has_lost_first_by_accident(device, *second)))) {
    refuse_without_first_superblock(device);
  }
  const Superblock& super = first ? *first : *second;
  require_matching_device(super, info);
  if (for_writing) {
    require_writable_layout(super, info);
    if (!first) {
      write_fixed_block(device, kSuperblockSectors[0], bytes_of(super));
      log(Severity::kWarning, "{}: rewrote its first superblock from the second", info.name);
    }
  }
  return super;
}

void require_matching_device(const Superblock& super, const device::DeviceInfo& info) {
  if (super.shape().segment_area.start >= info.whole().end()) {
    fail(EINVAL, "{}: {}", info.name, describe_truncation(super.shape(), info));
  }
  if ((super.incompatible_features & kFeatureArray) != 0 && info.mirrored_bytes == 0) {
    fail(EINVAL, "{}: this is part of an array; name all its members", info.name);
  }
}

void update_superblocks(device::BlockDevice& device, Superblock super,
                        std::span<const Sector> former_places) {
  set_checksum(std::as_writable_bytes(std::span(&super, 1)));
  std::vector<Sector> places = far_sectors_on(device.info(), super);
  for (const Sector place : former_places) {
    if (std::ranges::count(places, place) == 0) {
      places.push_back(place);
    }
  }
  places.insert(places.end(), kSuperblockSectors.rbegin(), kSuperblockSectors.rend());
  for (const Sector place : places) {
    write_superblock(device, place, super);
  }
}

void settle_superblocks(device::BlockDevice& device, const Superblock& super) {
  const auto disagrees = [&](const std::optional<Superblock>& copy) {
    return copy && copy->identity == super.identity && copy->checksum != super.checksum;
  };
  // Of the far copies, the one that is changed first stands for all.
  const std::vector<Sector> far = far_sectors_on(device.info(), super);
  bool unsettled = !far.empty() && disagrees(read_superblock(device, far.front()));
  for (device::BlockDevice* mirror : device.mirrors()) {
    unsettled = unsettled || std::ranges::any_of(read_superblocks(*mirror), disagrees);
  }
  if (unsettled) {
    update_superblocks(device, super);
  }
}

const CheckpointRecord& newest_checkpoint(const CheckpointCopies& copies,
                                          const device::BlockDevice& device) {
  const auto& [first, second] = copies;
  if (!first && !second) {
    fail(EUCLEAN, "{}: both checkpoints are damaged; run fsck.lfs -y", device.info().name);
  }
  return !second || (first && first->generation >= second->generation) ? *first : *second;
}

void write_fixed_block(device::BlockDevice& device, Sector sector, Bytes block) {
  AlignedBuffer buffer(kBlockBytes);
  copy_bytes(buffer.bytes(), block);
  device.write_durably(sector, buffer.bytes());
}

void equalise_checkpoints(device::BlockDevice& device, const CheckpointCopies& copies) {
  device.flush();
  const CheckpointRecord& newest = newest_checkpoint(copies, device);
  // An array's mirrors of one slot may differ too, so there the newest is rewritten as well, last.
  const bool mirrored = device.info().mirrored_bytes > 0;
  const size_t source = copies[0] && &*copies[0] == &newest ? 0 : 1;
  const std::optional<CheckpointRecord>& other = copies[1 - source];
  if (mirrored || !other || other->checksum != newest.checksum) {
    write_fixed_block(device, kCheckpointSectors[1 - source], bytes_of(newest));
  }
  if (mirrored) {
    write_fixed_block(device, kCheckpointSectors[source], bytes_of(newest));
  }
}

}  // namespace tracklfs::lfs
