#include "maintenance/attach.hpp"

#include "base/log.hpp"
#include "base/quantity.hpp"
#include "lfs/format/checksum.hpp"
#include "lfs/io/far_superblocks.hpp"
#include "lfs/io/fixed_area.hpp"
#include "lfs/volume.hpp"
#include "maintenance/reserve.hpp"
#include "raid/assembly.hpp"
#include "raid/growth.hpp"

namespace tracklfs::maintenance {
namespace {

Sector volume_end_on(const device::DeviceInfo& info, const lfs::Superblock& super) {
  return std::min(Sector{super.volume_sectors}, info.whole().end());
}

// Where the mirror ends. The volume gives up its last segment for the far labels, if it can.
Sector make_room_at_end(device::BlockDevice& drive, const lfs::Superblock& super, Clock& clock,
                        Sector wanted_end, const Progress& progress) {
  const Sector end = volume_end_on(drive.info(), super);
  device::DeviceInfo shortened = drive.info();
  shortened.size_bytes = byte_offset(wanted_end);
  if (end <= wanted_end || lfs::is_badly_truncated(super.shape(), shortened)) {
    return end;
  }
  try {
    reserve_extents(drive, clock, std::array{Extent{wanted_end, end - wanted_end}}, progress);
    return wanted_end;
  } catch (const Error& error) {
    if (error.code() != ENOSPC) {
      throw;
    }
    log(Severity::kWarning,
        "{}: the volume is full, so the mirror's labels get no copies at the end of the drive",
        drive.info().name);
    return end;
  }
}

// Only the superblock and the checkpoint lie there. The rest may be unreadable, and is zeroed.
void move_front(device::BlockDevice& drive, lfs::Superblock super,
                const lfs::CheckpointRecord& checkpoint) {
  super.incompatible_features |= lfs::kFeatureArray;
  lfs::set_checksum(std::as_writable_bytes(std::span(&super, 1)));
  AlignedBuffer front = AlignedBuffer::zeroed(raid::kMovedFront.bytes());
  copy_bytes(front.bytes().subspan(byte_offset(lfs::kSuperblockSectors[0])), bytes_of(super));
  copy_bytes(front.bytes().subspan(byte_offset(lfs::kCheckpointSectors[0])), bytes_of(checkpoint));
  drive.write_durably(raid::kMovedFront.end(), front.bytes());
}

}  // namespace

void require_fit_sectors(device::BlockDevice& device, const device::BlockDevice& member) {
  const device::DeviceInfo& info = member.info();
  if (info.logical_sector_bytes <= device.info().logical_sector_bytes) {
    return;
  }
  if (const uint64_t unit = lfs::load_superblock(device, false).write_unit_bytes;
      unit < info.logical_sector_bytes) {
    fail(EINVAL, "{}: has sectors of {} bytes, and the volume was made for {}; use another drive",
         info.name, info.logical_sector_bytes, unit);
  }
}

void require_fit_to_mirror(device::BlockDevice& drive, const device::BlockDevice& second) {
  const lfs::Superblock super = lfs::load_superblock(drive, true);
  raid::require_fit_for_array(drive);
  raid::require_fit_for_array(second);
  require_fit_sectors(drive, second);
  const uint64_t needed = byte_offset(volume_end_on(drive.info(), super));
  if (second.info().size_bytes < needed) {
    fail(ENOSPC, "{}: is too small: it has {} bytes, and a copy of {} needs {} ({})",
         second.info().name, second.info().size_bytes, drive.info().name, needed,
         format_size(needed));
  }
}

void make_mirror_of(device::BlockDevice& drive, Clock& clock, const Progress& progress) {
  const lfs::Superblock super = lfs::load_superblock(drive, true);
  // This empties the journal, which a mirror keeps in the front alone.
  lfs::Volume(drive, clock, {.journal = journal::JournalMode::kSequential}).close();
  const Sector end =
      make_room_at_end(drive, super, clock, raid::end_before_far_labels(drive), progress);
  const lfs::CheckpointCopies checkpoints = lfs::read_checkpoints(drive, super);
  const lfs::CheckpointRecord& checkpoint = lfs::newest_checkpoint(checkpoints, drive);
  move_front(drive, super, checkpoint);
  const raid::ErrorCounts counts{.read_errors = checkpoint.drive_errors.read_errors,
                                 .repaired_blocks = checkpoint.drive_errors.repaired_blocks};
  raid::adopt_drive(
      drive, raid::label_in_place(super.uuid, super.shape().segment_area.start, end, counts));
}

// The first copy is right already, and must not be put at risk.
void finish_making_mirror(device::BlockDevice& mirror) {
  const auto [first, second] = lfs::read_superblocks(mirror);
  if (!first || (second && second->incompatible_features == first->incompatible_features)) {
    return;
  }
  for (const Sector place : lfs::far_sectors_on(mirror.info(), *first)) {
    lfs::write_superblock(mirror, place, *first);
  }
  lfs::write_superblock(mirror, lfs::kSuperblockSectors[1], *first);
}

}  // namespace tracklfs::maintenance
