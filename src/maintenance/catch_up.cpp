#include "maintenance/catch_up.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "lfs/io/fixed_area.hpp"
#include "raid/assembly.hpp"
#include "raid/copies.hpp"
#include "raid/planned_drive.hpp"

namespace tracklfs::maintenance {
namespace {

// The member has all that its checkpoint refers to. But a power cut may have left that checkpoint
// on it alone, and the others then wrote another with the same number. So that one is lacking too.
lfs::Generation first_generation_lacked(device::BlockDevice& drive, const raid::MemberLabel& label,
                                        const lfs::Superblock& super) {
  const raid::MemberState state = label.array.members[label.index].state;
  if (state != raid::MemberState::kActive) {
    return state == raid::MemberState::kRebuilding ? label.array.changed_since : 0;
  }
  std::optional<lfs::Generation> earliest;
  for (const Sector slot : lfs::kCheckpointSectors) {
    AlignedBuffer block(kBlockBytes);
    device::IoRequest request = device::IoRequest::read(label.array.front(slot), block.bytes());
    drive.execute(request);
    if (const auto record =
            request.error == 0 ? lfs::parse_checkpoint(block.bytes(), super) : std::nullopt) {
      earliest = std::min(earliest.value_or(record->generation), record->generation.value());
    }
  }
  return earliest.value_or(0);
}

// The drive that is being rebuilt, or null.
raid::Drive half_built_drive(raid::Array& array) {
  const std::optional<size_t> lacking = array.member_set().lacking();
  return lacking ? array.member_set().writable(*lacking) : nullptr;
}

}  // namespace

bool take_back(raid::Array& array, const raid::Drive& drive) {
  raid::MemberSet& member_set = array.member_set();
  const std::optional<raid::MemberLabel> label =
      array.is_mirror() && !half_built_drive(array) ? raid::read_label(*drive) : std::nullopt;
  if (!label || !raid::can_catch_up(*label, member_set.label()) ||
      member_set.writable(label->index) ||
      drive->info().whole().end() < array.map().member_end(label->index)) {
    return false;
  }
  // It can be mounted alone until it is taken back, so it stays out if the others cannot be.
  const lfs::Superblock super = lfs::load_superblock(array, false);
  lfs::newest_checkpoint(lfs::read_checkpoints(array, super), array);
  const lfs::Generation generation = first_generation_lacked(*drive, *label, super);
  drive->allow_writing();
  const auto hold = array.hold_writes(array.info().whole());
  if (!member_set.readmit(drive)) {
    member_set.take_back(label->index, drive, generation);
  }
  return true;
}

raid::Drive next_to_catch_up(raid::Array& array) {
  for (size_t member = 0; member < array.member_set().size(); ++member) {
    const raid::Drive drive = raid::without_plan(array.member_set().returning(member));
    try {
      if (drive && take_back(array, drive)) {
        break;
      }
    } catch (const Error& error) {
      log(Severity::kWarning, "{}; going on without it", error.what());
    }
  }
  return array.member_set().label().changed_since > 0 ? half_built_drive(array) : nullptr;
}

void skip_the_journal(lfs::Volume& volume, raid::Array& array) {
  raid::MemberSet& member_set = array.member_set();
  const raid::ArrayLabel label = member_set.label();
  const std::optional<size_t> member = member_set.lacking();
  const raid::Drive drive = half_built_drive(array);
  if (!drive || label.changed_since == 0 || label.rebuilt_until != Sector{}) {
    return;
  }
  {
    const std::lock_guard still_writable(volume.upkeep_mutex());
    if (!volume.is_writable() || volume.health().failed()) {
      return;
    }
    volume.checkpoint(lfs::CheckpointReason::kRequest);
  }
  const Extent fixed_area{Sector{0}, lfs::kFixedAreaEnd.value};
  AlignedBuffer buffer(fixed_area.bytes());
  {
    const auto hold = array.hold_writes(fixed_area);
    if (raid::Copies(member_set, fixed_area).piece_together(buffer.bytes()) > 0 ||
        !raid::rewrite_copy(member_set, *member, fixed_area.start, buffer.bytes())) {
      return;  // the rebuild meets the same trouble, and knows what to say
    }
  }
  // A mirror that was a single drive has its first segment's start in the mirrored part.
  member_set.record_rebuilt(drive,
                            std::min(array.map().start(), volume.shape().segment_area.start));
}

}  // namespace tracklfs::maintenance
