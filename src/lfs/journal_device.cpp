#include "lfs/journal_device.hpp"

#include <algorithm>

#include "base/aligned_buffer.hpp"
#include "base/log.hpp"
#include "base/quantity.hpp"
#include "base/random.hpp"
#include "geom/probe.hpp"
#include "journal/verdict.hpp"
#include "lfs/format/checksum.hpp"
#include "lfs/io/far_superblocks.hpp"
#include "lfs/io/fixed_area.hpp"
#include "lfs/volume.hpp"

namespace tracklfs::lfs {
namespace {

// Afterwards both slots durably say that the journal holds nothing.
void empty_journal(device::BlockDevice& device, Clock& clock, const Superblock& super) {
  const CheckpointCopies copies = read_checkpoints(device, super);
  if (newest_checkpoint(copies, device).clean != 0) {
    equalise_checkpoints(device, copies);
  } else if (super.has_journal_device()) {
    Volume(device, clock, {.read_only = true}).save_replay();  // it may take no more writes
  } else {
    Volume(device, clock, {.journal = journal::JournalMode::kSequential}).close();
  }
}

// Zero stands for no journal device.
void bind_journal_device(device::BlockDevice& device, Superblock super, uint64_t identity) {
  super.journal_device_identity = identity;
  super.incompatible_features = identity != 0
                                    ? super.incompatible_features | kFeatureJournalDevice
                                    : super.incompatible_features & ~kFeatureJournalDevice;
  update_superblocks(device, super);
}

// The region begins beyond where a volume keeps its fixed blocks, so no commit can pass for one.
JournalLabel draw_up_label(const Superblock& super, const device::DeviceInfo& drive,
                           uint64_t identity) {
  const uint64_t unit =
      std::clamp<uint64_t>(drive.physical_sector_bytes, super.write_unit_bytes, kBlockBytes);
  const uint64_t room = drive.whole().end() - kFixedAreaEnd;
  JournalLabel label{.magic = kJournalLabelMagic,
                     .volume_uuid = super.uuid,
                     .volume_identity = super.identity,
                     .identity = identity,
                     .journal_start = kFixedAreaEnd.value,
                     .journal_sectors = round_down(std::min<uint64_t>(super.journal_sectors, room),
                                                   kSectorsPerBlock),
                     .write_unit_bytes = static_cast<uint32_t>(unit)};
  label.mark.set();
  set_checksum(std::as_writable_bytes(std::span(&label, 1)));
  return label;
}

// A drive is often dropped because it is failing, and a label that stays does no harm.
void erase_journal_label(device::BlockDevice& drive) {
  try {
    drive.allow_writing();
    write_fixed_block(drive, kJournalLabelSector, AlignedBuffer::zeroed(kBlockBytes).bytes());
  } catch (const Error& error) {
    log(Severity::kWarning, "{}; it keeps its label, but the volume no longer needs it",
        error.what());
  }
}

// Quick commits are expected of flash, and suspect where reads show a platter.
void check_flushes(device::BlockDevice& drive, Clock& clock,
                   const journal::Calibration& calibration) {
  if (calibration.verdict == journal::Verdict::kNoRotation &&
      geom::TrackProber(drive, clock).method() != geom::ProbeMethod::kNone) {
    journal::warn_of_cached_commits(drive.info().name, calibration);
  }
}

}  // namespace

uint64_t journal_device_bytes(uint64_t journal_bytes) {
  return round_up(byte_offset(kFixedAreaEnd) + journal_bytes, kBlockBytes);
}

void check_journal_device(const device::DeviceInfo& drive) {
  device::require_fit_to_format(drive);
  if (const uint64_t needed = journal_device_bytes(kMinJournalBytes); drive.size_bytes < needed) {
    fail(EINVAL, "{}: {} is too small; a journal device needs {}", drive.name,
         format_size(drive.size_bytes), format_size(needed));
  }
  if (drive.logical_sector_bytes > kBlockBytes) {
    fail(EINVAL, "{}: sectors of more than {} bytes are not supported", drive.name, kBlockBytes);
  }
}

// A copy of the volume that has used the device since has changed the stamps.
bool is_leftover_journal(device::BlockDevice& device, device::BlockDevice& drive) {
  const Superblock super = load_superblock(device, false);
  const std::optional<JournalLabel> label = read_journal_label(drive);
  const uint64_t nonce = newest_checkpoint(read_checkpoints(device, super), device).journal_nonce;
  return label && label->volume_identity == super.identity && !super.has_journal_device() &&
         read_stamped_nonce(drive, *label, 0) == nonce &&
         read_stamped_nonce(drive, *label, 1) == nonce;
}

void prepare_for_journal_device(device::BlockDevice& device, Clock& clock) {
  const Superblock super = load_superblock(device, true);
  if (super.has_journal_device()) {
    fail(EEXIST, "{}: has a journal device already; lfsctl journal drop gives that up",
         device.info().name);
  }
  empty_journal(device, clock, super);
}

AddedJournal add_journal_device(device::BlockDevice& device,
                                std::shared_ptr<device::BlockDevice> drive, Clock& clock,
                                std::optional<uint64_t> seed) {
  check_journal_device(drive->info());
  prepare_for_journal_device(device, clock);
  const Superblock super = load_superblock(device, true);
  const uint64_t nonce = newest_checkpoint(read_checkpoints(device, super), device).journal_nonce;
  const JournalLabel label =
      draw_up_label(super, drive->info(), (seed ? Random(*seed).next() : entropy()) | 1);

  erase_far_superblocks(*drive);
  drive->write(Sector{0}, AlignedBuffer::zeroed(byte_offset(kFixedAreaEnd)).bytes());
  drive->flush();
  const AddedJournal added{label.journal_region(),
                           journal::format_journal(*drive, clock, label.journal_region())};
  check_flushes(*drive, clock, added.calibration);
  for (size_t slot = 0; slot < kMountStampSectors.size(); ++slot) {
    write_mount_stamp(*drive, label, slot, nonce);
  }
  write_fixed_block(*drive, kJournalLabelSector, bytes_of(label));
  bind_journal_device(device, super, label.identity);
  device.set_journal_device(std::move(drive));
  return added;
}

std::optional<std::string> drop_journal_device(device::BlockDevice& device, Clock& clock,
                                               bool accept_loss) {
  const Superblock super = load_superblock(device, true);
  if (!super.has_journal_device()) {
    fail(EINVAL, "{}: has no journal device", device.info().name);
  }
  const std::shared_ptr<device::BlockDevice> drive = device.journal_device();
  const std::optional<CheckpointRecord> checkpoint = read_newest_checkpoint(device, super);
  const JournalMatch match = match_journal_device(drive.get(), super, checkpoint);
  const bool present = match.fault.empty();
  std::optional<std::string> lost;
  if (present || (checkpoint && checkpoint->clean != 0)) {
    empty_journal(device, clock, super);
  } else if (accept_loss) {
    lost = describe_journal_loss(checkpoint);
  } else {
    fail(ENOMEDIUM,
         "{}: was not unmounted cleanly, so going on without its journal device loses {}; --force "
         "accepts that",
         device.info().name, describe_journal_loss(checkpoint));
  }
  // The volume's own region holds no commit with the checkpoint's nonce, so it counts as empty.
  bind_journal_device(device, super, 0);
  device.set_journal_device(nullptr);
  if (present) {
    erase_journal_label(*drive);
  }
  return lost;
}

}  // namespace tracklfs::lfs
