#include "open/own_signatures.hpp"

#include <algorithm>
#include <functional>
#include <set>

#include "base/aligned_buffer.hpp"
#include "lfs/format/journal_label.hpp"
#include "raid/label.hpp"

namespace tracklfs::open {
namespace {

// Empty if it is none. A member's magic begins like a superblock's.
std::string_view signature_kind(std::string_view block) {
  const auto begins_with = [&](const std::array<char, 8>& magic) {
    return block.starts_with(std::string_view(magic.data(), magic.size()));
  };
  if (block.starts_with(raid::kLabelMagic)) {
    return "member_label";
  }
  if (begins_with(lfs::kSuperblockMagic)) {
    return "superblock";
  }
  return begins_with(lfs::kJournalLabelMagic) ? "journal_label" : "";
}

}  // namespace

std::vector<OwnSignature> find_own_signatures(device::BlockDevice& drive) {
  std::set<Sector, std::greater<>> places{lfs::kJournalLabelSector};
  for (const std::vector<Sector>& more :
       {{lfs::kSuperblockSectors.begin(), lfs::kSuperblockSectors.end()},
        lfs::possible_far_sectors(drive.info().whole()),
        raid::label_places(drive)}) {
    places.insert(more.begin(), more.end());
  }
  std::vector<OwnSignature> signatures;
  AlignedBuffer block(kBlockBytes);
  for (const Sector place : places) {
    if (!drive.info().whole().contains(Extent{place, kSectorsPerBlock})) {
      continue;
    }
    // What cannot be read is no signature to anyone, and a dying drive must still be wiped.
    device::IoRequest request = device::IoRequest::read(place, block.bytes());
    drive.execute(request);
    const std::string_view kind = request.error == 0 ? signature_kind(as_text(block.bytes())) : "";
    if (!kind.empty()) {
      signatures.push_back({place, kind});
    }
  }
  return signatures;
}

void erase_own_signatures(device::BlockDevice& drive, std::span<const OwnSignature> signatures) {
  const AlignedBuffer zeros = AlignedBuffer::zeroed(kBlockBytes);
  for (const OwnSignature& signature : signatures) {
    drive.write_durably(signature.place, zeros.bytes());
  }
}

}  // namespace tracklfs::open
