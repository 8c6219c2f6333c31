#include "open/blank.hpp"

#include <fmt/ranges.h>

#include "device/signature.hpp"
#include "lfs/io/fixed_area.hpp"
#include "lfs/io/journal_labels.hpp"
#include "open/open_drive.hpp"
#include "raid/label.hpp"

namespace tracklfs::open {
namespace {

std::optional<std::string> own_signature(device::BlockDevice& drive) {
  if (raid::has_label(drive)) {
    return "a member of a trackLFS array";
  }
  if (const std::optional<lfs::JournalLabel> label = lfs::read_journal_label(drive)) {
    return "the journal of the trackLFS volume UUID=" + format_uuid(label->volume_uuid);
  }
  try {
    for (const std::optional<lfs::Superblock>& super : lfs::read_superblocks(drive)) {
      if (super) {
        const std::string label = super->label_text();
        return label.empty() ? "a trackLFS volume"
                             : fmt::format("a trackLFS volume labelled '{}'", label);
      }
    }
  } catch (const Error&) {
    return "a trackLFS volume of another version";
  }
  return std::nullopt;
}

}  // namespace

void require_blank(device::BlockDevice& drive, const std::optional<std::string>& opened_as) {
  const std::string& name = drive.info().name;
  std::vector<std::string> found = device::find_signatures(opened_as.value_or(image_path(name)));
  if (const std::optional<std::string> own = own_signature(drive)) {
    found.push_back(*own);
  }
  if (!found.empty()) {
    fail(EEXIST, "{}: holds {}; -f erases it", name, fmt::join(found, " and "));
  }
}

}  // namespace tracklfs::open
