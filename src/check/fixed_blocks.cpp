#include "check/fixed_blocks.hpp"

#include <algorithm>

#include "base/aligned_buffer.hpp"
#include "lfs/io/far_superblocks.hpp"
#include "lfs/io/fixed_area.hpp"

namespace tracklfs::check {
namespace {

bool is_unreadable_slot(device::BlockDevice& device, Sector slot) {
  AlignedBuffer buffer(kBlockBytes);
  device::IoRequest request = device::IoRequest::read(slot, buffer.bytes());
  device.execute(request);
  return request.error != 0;
}

// A power cut may leave a slot with some sectors of the checkpoint before or after `intact`.
bool is_torn_slot(device::BlockDevice& device, Sector slot, const lfs::CheckpointRecord& intact) {
  AlignedBuffer buffer(kBlockBytes);
  device::IoRequest request = device::IoRequest::read(slot, buffer.bytes());
  device.execute(request);
  const auto& torn = view_as<lfs::CheckpointRecord>(buffer.bytes());
  if (request.error != 0 || torn.magic != intact.magic || torn.identity != intact.identity ||
      torn.spare != intact.spare) {
    return false;
  }
  return torn.generation == intact.generation + 1 || torn.generation + 1 == intact.generation ||
         std::ranges::equal(bytes_of(torn).first(kSectorBytes),
                            bytes_of(intact).first(kSectorBytes));
}

template <typename Record>
void restore_copies(device::BlockDevice& device, const std::array<Sector, 2>& sectors,
                    const std::array<std::optional<Record>, 2>& copies, const Record& wanted) {
  for (size_t copy = 0; copy < copies.size(); ++copy) {
    if (!copies[copy] || copies[copy]->checksum != wanted.checksum) {
      lfs::write_fixed_block(device, sectors[copy], bytes_of(wanted));
    }
  }
}

FixedBlocks find_superblock(device::BlockDevice& device) {
  if (const auto far = lfs::find_far_superblock(device)) {
    lfs::require_matching_device(far->super, device.info());
    return {.super = far->super, .far_source = far->place};
  }
  return {lfs::load_superblock(device, false)};
}

void compare_superblocks(device::BlockDevice& device, const lfs::Superblock& super,
                         CheckReport& report) {
  std::vector<Sector> places = lfs::far_sectors_on(device.info(), super);
  places.insert(places.begin(), lfs::kSuperblockSectors.begin(), lfs::kSuperblockSectors.end());
  for (const Sector place : places) {
    const std::optional<lfs::Superblock> copy = lfs::read_superblock(device, place);
    if (!copy || copy->identity != super.identity) {
      report.findings.push_back(
          {"", fmt::format("the superblock at offset {} is damaged", byte_offset(place))});
    } else if (copy->checksum != super.checksum) {
      report.notes.push_back(fmt::format(
          "the superblock at offset {} has a change that was cut short, and does not count",
          byte_offset(place)));
    }
  }
}

}  // namespace

FixedBlocks read_fixed_blocks(device::BlockDevice& device, CheckReport& report) {
  FixedBlocks fixed_blocks = find_superblock(device);
  if (lfs::is_badly_truncated(fixed_blocks.super.shape(), device.info())) {
    report.findings.push_back(
        {"", lfs::describe_truncation(fixed_blocks.super.shape(), device.info())});
  } else if (is_cut_short(fixed_blocks.super, device.info())) {
    report.notes.push_back(lfs::describe_truncation(fixed_blocks.super.shape(), device.info()));
  }
  compare_superblocks(device, fixed_blocks.super, report);

  const lfs::CheckpointCopies slots = lfs::read_checkpoints(device, fixed_blocks.super);
  if (!slots[0] && !slots[1]) {
    report.findings.push_back({"", "both checkpoint slots are damaged"});
    return fixed_blocks;
  }
  fixed_blocks.checkpoint = lfs::newest_checkpoint(slots, device);
  for (size_t copy = 0; copy < slots.size(); ++copy) {
    const Sector slot = lfs::kCheckpointSectors[copy];
    if (slots[copy]) {
      continue;
    }
    // An array's mirrors tear each in its own way.
    if (std::ranges::any_of(device.mirrors(), [&](device::BlockDevice* mirror) {
          return is_torn_slot(*mirror, slot, *fixed_blocks.checkpoint);
        })) {
      report.notes.emplace_back("a checkpoint slot is half written; the next mount rewrites it");
    } else if (std::ranges::all_of(device.mirrors(), [&](device::BlockDevice* mirror) {
                 return is_unreadable_slot(*mirror, slot);
               })) {
      fixed_blocks.has_unreadable_slot = true;
      report.notes.emplace_back(
          "a checkpoint slot is unreadable, as a power cut can leave it; a mount or repair "
          "rewrites it");
    } else {
      report.findings.push_back(
          {"", fmt::format("the checkpoint slot at offset {} is damaged", byte_offset(slot))});
    }
  }
  return fixed_blocks;
}

void visit_far_rows(device::BlockDevice& device, const lfs::Superblock& super,
                    const PartialVisitor& visit) {
  for (const Sector place : lfs::far_sectors_on(device.info(), super)) {
    const std::optional<lfs::Superblock> copy =
        visit ? lfs::read_superblock(device, place) : std::nullopt;
    if (copy && !visit(lfs::rows_around(device, place))) {
      AlignedBuffer block(kBlockBytes);
      device.heal(place, block.bytes(),
                  [&](Bytes bytes) { return std::ranges::equal(bytes, bytes_of(*copy)); });
    }
  }
}

void restore_fixed_blocks(device::BlockDevice& device, const FixedBlocks& fixed_blocks) {
  device.flush();  // what was read may so far be only in the drive's cache
  restore_copies(device, lfs::kSuperblockSectors, lfs::read_superblocks(device),
                 fixed_blocks.super);
  restore_copies(device, lfs::kCheckpointSectors, lfs::read_checkpoints(device, fixed_blocks.super),
                 *fixed_blocks.checkpoint);
}

void restore_far_superblocks(device::BlockDevice& device, const lfs::Superblock& super) {
  for (const Sector place : lfs::far_sectors_on(device.info(), super)) {
    const std::optional<lfs::Superblock> copy = lfs::read_superblock(device, place);
    if (!copy || copy->checksum != super.checksum) {
      lfs::write_superblock(device, place, super);
    }
  }
}

// A drive that became a mirror gave the end of its volume to the labels, and has lost nothing.
bool is_cut_short(const lfs::Superblock& super, const device::DeviceInfo& info) {
  return super.volume_sectors > info.whole().sectors && info.mirrored_bytes == 0;
}

}  // namespace tracklfs::check
