#include "open/journal_search.hpp"

#include <filesystem>
#include <vector>

#include "lfs/io/far_superblocks.hpp"
#include "lfs/io/fixed_area.hpp"
#include "lfs/io/journal_labels.hpp"
#include "open/open_device.hpp"
#include "open/open_drive.hpp"

namespace tracklfs::open {
namespace {

std::unique_ptr<device::BlockDevice> open_to_peek(std::string_view drive) {
  try {
    return device::open_file_device(image_path(drive), {.read_only = true, .lock = false});
  } catch (const Error&) {
    return nullptr;  // an empty drive, or one that this user may not read
  }
}

// Whoever opens the volume says what is wrong with its superblock. fsck.lfs makes do with a far
// one.
std::optional<lfs::Superblock> superblock_if_any(device::BlockDevice& device) {
  try {
    const std::optional<lfs::FarSuperblock> far = lfs::find_far_superblock(device);
    return far ? far->super : lfs::load_superblock(device, false);
  } catch (const Error&) {
    return std::nullopt;
  }
}

// The drives with the volume's UUID.
struct JournalCandidates {
  std::vector<std::string> current;
  std::vector<std::string> stale;
};

JournalCandidates search_for_journal(const lfs::Superblock& super,
                                     const std::optional<lfs::CheckpointRecord>& checkpoint) {
  JournalCandidates found;
  for (const std::string& name : devices_to_search()) {
    const lfs::JournalMatch match =
        lfs::match_journal_device(open_to_peek(name).get(), super, checkpoint);
    if (match.fault.empty()) {
      found.current.push_back(name);
    } else if (match.label && match.label->volume_uuid == super.uuid) {
      found.stale.push_back(name);
    }
  }
  return found;
}

std::shared_ptr<device::BlockDevice> open_found_journal(const std::string& volume,
                                                        const JournalCandidates& found,
                                                        Clock& clock,
                                                        const device::OpenOptions& options) {
  if (found.current.size() > 1) {
    fail(ENOTUNIQ,
         "{}: both {} and {} look like its journal device; name the one that it last used, with "
         "-o journal_device= or --journal-device",
         volume, found.current[0], found.current[1]);
  }
  if (!found.current.empty()) {
    return open_member(found.current.front(), clock, options);
  }
  return found.stale.empty() ? nullptr : open_to_peek(found.stale.front());
}

bool drive_exists(std::string_view drive) {
  std::error_code error;
  return std::filesystem::exists(image_path(drive), error) || error;
}

}  // namespace

void open_journal_device(device::BlockDevice& device, std::string_view named, Clock& clock,
                         const device::OpenOptions& options) {
  const std::string& volume = device.info().name;
  const std::optional<lfs::Superblock> super = superblock_if_any(device);
  if (!super) {
    if (const std::optional<lfs::JournalLabel> label = lfs::read_journal_label(device)) {
      fail(EINVAL, "{}: this is the journal device of UUID={}; name the volume's own device",
           volume, format_uuid(label->volume_uuid));
    }
    return;
  }
  if (named == kNoJournalDevice || (named.empty() && !super->has_journal_device())) {
    return;
  }
  if (!super->has_journal_device()) {
    fail(EINVAL, "{}: has no journal device, so do not name {}; lfsctl journal add gives it one",
         volume, named);
  }
  const std::optional<lfs::CheckpointRecord> checkpoint =
      lfs::read_newest_checkpoint(device, *super);
  // A wrong one may be in use, and is better called wrong than busy.
  std::shared_ptr<device::BlockDevice> drive = named.empty() ? nullptr : open_to_peek(named);
  if (named.empty()) {
    drive = open_found_journal(volume, search_for_journal(*super, checkpoint), clock, options);
  } else if (drive ? lfs::match_journal_device(drive.get(), *super, checkpoint).fault.empty()
                   : drive_exists(named)) {
    drive = open_member(named, clock, options);
  }
  lfs::JournalMatch match = lfs::match_journal_device(drive.get(), *super, checkpoint);
  if (!drive && !named.empty()) {
    match.fault = fmt::format("the journal device {} is missing", named);
  }
  if (!match.fault.empty()) {
    fail(ENOMEDIUM, "{}: {}", volume, lfs::describe_journal_fault(match, checkpoint));
  }
  device.set_journal_device(std::move(drive));
}

bool lacks_journal_device(device::BlockDevice& device, std::string_view named) {
  const std::optional<lfs::Superblock> super = superblock_if_any(device);
  if (!super || !super->has_journal_device() || named == kNoJournalDevice) {
    return false;
  }
  return named.empty() ? search_for_journal(*super, lfs::read_newest_checkpoint(device, *super))
                             .current.empty()
                       : !open_to_peek(named);
}

std::optional<lfs::JournalLabel> peek_at_journal_label(std::string_view drive) {
  const std::unique_ptr<device::BlockDevice> opened = open_to_peek(drive);
  return opened ? lfs::read_journal_label(*opened) : std::nullopt;
}

}  // namespace tracklfs::open
