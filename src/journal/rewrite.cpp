#include <algorithm>

#include "base/aligned_buffer.hpp"
#include "base/log.hpp"
#include "journal/region_format.hpp"

namespace tracklfs::journal {

void rewrite_unreadable(device::BlockDevice& device, const JournalRegion& region,
                        std::span<const UnreadableExtent> unreadable) {
  if (unreadable.empty()) {
    return;
  }
  const RegionLayout layout(region, device.info());
  const AlignedBuffer zeros = AlignedBuffer::zeroed(kMiB);
  try {
    for (const auto& [mirror, extent] : unreadable) {
      const bool in_main_region = layout.commits.contains(extent);
      device::BlockDevice& drive = in_main_region ? *device.mirrors()[mirror] : device;
      // A drive that hides its 4 KiB sectors would have to read the rest of one to write a part.
      const Extent blocks = extent.widened_to(kBlockBytes);
      const Extent area = in_main_region ? layout.commits : blocks;
      const Sector end = std::min(blocks.end(), area.end());
      Sector next = std::max(blocks.start, area.start);
      while (next < end) {
        const uint64_t sectors = std::min(end - next, zeros.size() / kSectorBytes);
        drive.write_durably(next, zeros.bytes().first(sectors * kSectorBytes));
        next += sectors;
      }
    }
  } catch (const Error& error) {
    log(Severity::kWarning, "{}; a part of the journal stays unreadable, so replace the drive",
        error.what());
  }
}

}  // namespace tracklfs::journal
