#include "open/blank.hpp"

#include <fmt/ranges.h>

#include "device/signature.hpp"
#include "lfs/io/far_superblocks.hpp"
#include "lfs/io/fixed_area.hpp"
#include "lfs/io/journal_labels.hpp"
#include "open/open_drive.hpp"
#include "raid/label.hpp"

namespace tracklfs::open {
namespace {

std::string volume_named_by(const lfs::Superblock& super) {
  const std::string label = super.label_text();
  return label.empty() ? "trackLFS volume" : fmt::format("trackLFS volume labelled '{}'", label);
}

std::optional<std::string> own_signature(device::BlockDevice& drive) {
  if (raid::has_label(drive)) {
    return "a member of a trackLFS array";
  }
  if (const std::optional<lfs::JournalLabel> label = lfs::read_journal_label(drive)) {
    return "the journal of the trackLFS volume UUID=" + format_uuid(label->volume_uuid);
  }
  try {
    auto [first, other] = lfs::read_superblocks(drive);
    if (first) {
      return "a " + volume_named_by(*first);
    }
    if (const auto far = lfs::find_far_superblock(drive)) {
      other = far->super;
    }
    if (other) {
      return fmt::format("a {} whose start is damaged, which fsck.lfs -y repairs",
                         volume_named_by(*other));
    }
  } catch (const Error&) {
    return "a trackLFS volume of another version";
  }
  return std::nullopt;
}

}  // namespace

void require_blank(device::BlockDevice& drive, const std::optional<std::string>& opened_as) {
  const std::string& name = drive.info().name;
  const std::optional<std::string> own = own_signature(drive);
  std::vector<std::string> found =
      device::find_signatures(opened_as.value_or(image_path(name)),
                              own ? device::EmptyTable::kIgnore : device::EmptyTable::kReport);
  if (own) {
    found.push_back(*own);
  }
  if (!found.empty()) {
    fail(EEXIST, "{}: holds {}; -f erases it", name, fmt::join(found, " and "));
  }
}

}  // namespace tracklfs::open
