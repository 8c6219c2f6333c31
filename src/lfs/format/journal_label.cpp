#include "lfs/format/journal_label.hpp"

#include <bit>

#include "lfs/format/checksum.hpp"

namespace tracklfs::lfs {

std::optional<JournalLabel> parse_journal_label(Bytes block) {
  const auto& label = view_as<JournalLabel>(block);
  if (label.magic != kJournalLabelMagic || !has_valid_checksum(bytes_of(label))) {
    return std::nullopt;
  }
  const uint64_t unit = label.write_unit_bytes;
  const bool sane = std::has_single_bit(unit) && unit >= kSectorBytes && unit <= kBlockBytes &&
                    label.journal_start >= kFixedAreaEnd.value &&
                    label.journal_start < kMaxVolumeSectors &&
                    label.journal_sectors >= kMinJournalBytes / kSectorBytes &&
                    label.journal_sectors <= (kMaxJournalBytes + kMaxSegmentBytes) / kSectorBytes &&
                    (label.journal_start | label.journal_sectors) % (unit / kSectorBytes) == 0;
  return sane ? std::optional(label) : std::nullopt;
}

std::optional<MountStamp> parse_mount_stamp(Bytes block, const JournalLabel& label) {
  const auto& stamp = view_as<MountStamp>(block);
  const bool intact = stamp.magic == kMountStampMagic && stamp.identity == label.identity &&
                      has_valid_checksum(bytes_of(stamp));
  return intact ? std::optional(stamp) : std::nullopt;
}

}  // namespace tracklfs::lfs
