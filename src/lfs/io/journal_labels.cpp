#include "lfs/io/journal_labels.hpp"

#include <fmt/chrono.h>

#include <ctime>

#include "base/aligned_buffer.hpp"
#include "lfs/format/checksum.hpp"
#include "lfs/io/fixed_area.hpp"

namespace tracklfs::lfs {
namespace {

// Zeros if it cannot be read.
AlignedBuffer read_label_block(device::BlockDevice& drive, Sector sector) {
  AlignedBuffer block(kBlockBytes);
  device::IoRequest request = device::IoRequest::read(sector, block.bytes());
  drive.execute(request);
  if (request.error != 0) {
    zero_bytes(block.bytes());
  }
  return block;
}

std::string fault_in_label(const device::DeviceInfo& drive,
                           const std::optional<JournalLabel>& label, const Superblock& super) {
  if (!label) {
    return fmt::format("{} is the wrong journal device: it has no journal's label that can be read",
                       drive.name);
  }
  if (label->volume_identity != super.identity) {
    return fmt::format("{} is the wrong journal device: it belongs to another volume, UUID={}",
                       drive.name, format_uuid(label->volume_uuid));
  }
  if (label->identity != super.journal_device_identity) {
    return fmt::format("the journal device {} is stale: the volume has been given another since",
                       drive.name);
  }
  if (const Extent region = label->journal_region().extent; !drive.whole().contains(region)) {
    return fmt::format("the journal device {} is truncated: it has {} of {} bytes", drive.name,
                       drive.size_bytes, byte_offset(region.end()));
  }
  if (label->write_unit_bytes < drive.logical_sector_bytes) {
    return fmt::format("the journal device {} has sectors of {} bytes, and was made for {}",
                       drive.name, drive.logical_sector_bytes, label->write_unit_bytes.value());
  }
  return "";
}

}  // namespace

std::optional<JournalLabel> read_journal_label(device::BlockDevice& drive) {
  return parse_journal_label(read_label_block(drive, kJournalLabelSector).bytes());
}

std::optional<uint64_t> read_stamped_nonce(device::BlockDevice& drive, const JournalLabel& label,
                                           size_t slot) {
  const std::optional<MountStamp> stamp =
      parse_mount_stamp(read_label_block(drive, kMountStampSectors[slot]).bytes(), label);
  return stamp ? std::optional(stamp->nonce.value()) : std::nullopt;
}

void write_mount_stamp(device::BlockDevice& drive, const JournalLabel& label, size_t slot,
                       uint64_t nonce) {
  MountStamp stamp{.magic = kMountStampMagic, .identity = label.identity, .nonce = nonce};
  set_checksum(std::as_writable_bytes(std::span(&stamp, 1)));
  write_fixed_block(drive, kMountStampSectors[slot], bytes_of(stamp));
}

std::optional<CheckpointRecord> read_newest_checkpoint(device::BlockDevice& device,
                                                       const Superblock& super) {
  const CheckpointCopies copies = read_checkpoints(device, super);
  return copies[0] || copies[1] ? std::optional(newest_checkpoint(copies, device)) : std::nullopt;
}

JournalMatch match_journal_device(device::BlockDevice* drive, const Superblock& super,
                                  const std::optional<CheckpointRecord>& checkpoint) {
  if (drive == nullptr) {
    return {.fault = fmt::format("the journal device of UUID={} is missing", super.uuid_text())};
  }
  JournalMatch match{.label = read_journal_label(*drive)};
  match.fault = fault_in_label(drive->info(), match.label, super);
  if (!match.fault.empty() || !checkpoint) {
    return match;
  }
  for (size_t slot = 0; slot < kMountStampSectors.size(); ++slot) {
    if (read_stamped_nonce(*drive, *match.label, slot) == checkpoint->journal_nonce.value()) {
      match.stamped_slot = slot;
      return match;
    }
  }
  match.fault = fmt::format(
      "the journal device {} is stale: it and the volume were not last mounted together, so one "
      "of them is an old copy",
      drive->info().name);
  return match;
}

std::string describe_journal_loss(const std::optional<CheckpointRecord>& checkpoint) {
  if (checkpoint && checkpoint->clean != 0) {
    return "nothing, since the volume was unmounted cleanly";
  }
  const std::time_t written = checkpoint ? checkpoint->written_seconds.value() : 0;
  std::tm calendar{};
  if (!checkpoint || gmtime_r(&written, &calendar) == nullptr) {
    return "every change since the last checkpoint, synced or not";
  }
  return fmt::format("every change after {:%F %T} UTC, synced or not", calendar);
}

std::string describe_journal_fault(const JournalMatch& match,
                                   const std::optional<CheckpointRecord>& checkpoint) {
  return fmt::format(
      "{}; connect the right one, or name it with -o journal_device= or --journal-device; or go on "
      "without it with lfsctl journal drop, which loses {}",
      match.fault, describe_journal_loss(checkpoint));
}

}  // namespace tracklfs::lfs
