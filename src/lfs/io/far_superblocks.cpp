#include "lfs/io/far_superblocks.hpp"

#include <algorithm>

#include "base/aligned_buffer.hpp"
#include "lfs/io/fixed_area.hpp"

namespace tracklfs::lfs {
namespace {

// Calls visit(place, bytes) for each possible place that begins like a superblock.
template <typename Visit>
void visit_far_places(device::BlockDevice& device, const Visit& visit) {
  AlignedBuffer buffer(kBlockBytes);
  for (const Sector place : possible_far_sectors(device.info().whole())) {
    device::IoRequest request = device::IoRequest::read(place, buffer.bytes());
    device.execute(request);
    if (request.error == 0 && view_as<Superblock>(buffer.bytes()).magic == kSuperblockMagic) {
      visit(place, Bytes(buffer.bytes()));
    }
  }
}

void write_lone_block(device::BlockDevice& device, Sector place, Bytes block) {
  const Extent rows = rows_around(device, place);
  AlignedBuffer buffer = AlignedBuffer::zeroed(rows.bytes());
  copy_bytes(buffer.bytes().subspan((place - rows.start) * kSectorBytes), block);
  device.write_durably(rows.start, buffer.bytes());
}

}  // namespace

std::vector<Sector> far_sectors_on(const device::DeviceInfo& info, const Superblock& super) {
  std::vector<Sector> places = super.far_sectors();
  std::erase_if(places,
                [&](Sector place) { return !info.whole().contains({place, kSectorsPerBlock}); });
  return places;
}

std::optional<FarSuperblock> find_far_superblock(device::BlockDevice& device) {
  if (read_superblock(device, kSuperblockSectors[0]) ||
      read_superblock(device, kSuperblockSectors[1])) {
    return std::nullopt;
  }
  std::optional<FarSuperblock> latest;
  visit_far_places(device, [&](Sector place, Bytes block) {
    // One that does not belong there is a file's data, such as the image of another volume.
    const std::optional<Superblock> super = parse_superblock(block);
    if (super && std::ranges::count(super->far_sectors(), place) > 0 &&
        (!latest || super->created_seconds > latest->super.created_seconds)) {
      latest = {place, *super};
    }
  });
  return latest;
}

// No segment shares a far copy's rows.
Extent rows_around(device::BlockDevice& device, Sector place) {
  const Extent block{place, kSectorsPerBlock};
  const uint64_t row = device.info().write_granule_bytes / kSectorBytes;
  const auto row_start = [&](Sector sector) {
    const Sector stripe = device.track_at(sector).value_or(block).start;
    return stripe + round_down(sector - stripe, row);
  };
  if (row <= block.sectors || block.start < sector_at(device.info().mirrored_bytes)) {
    return block;
  }
  const Sector start = row_start(block.start);
  return {start, row_start(block.end() - 1) + row - start};
}

void write_superblock(device::BlockDevice& device, Sector place, const Superblock& super) {
  write_lone_block(device, place, bytes_of(super));
}

void erase_far_superblocks(device::BlockDevice& device) {
  visit_far_places(device, [&](Sector place, Bytes) {
    write_lone_block(device, place, bytes_of(Superblock{}));
  });
}

}  // namespace tracklfs::lfs
