#include "open/identify.hpp"

#include <blkid.h>
#include <strings.h>

#include <algorithm>
#include <vector>

#include "base/aligned_buffer.hpp"
#include "device/mount_table.hpp"
#include "lfs/io/fixed_area.hpp"
#include "open/journal_search.hpp"
#include "open/open_device.hpp"

namespace tracklfs::open {
namespace {

std::optional<lfs::Superblock> peek_at_superblock(const std::string& path) {
  const auto device = device::open_file_device(path, {.read_only = true, .lock = false});
  std::optional<lfs::Superblock> super = lfs::read_current_superblock(*device);
  if (super && (super->incompatible_features & lfs::kFeatureArray) != 0) {
    return std::nullopt;  // one member is not the volume
  }
  return super;
}

std::optional<lfs::Superblock> peek_at_mirror(const std::string& path,
                                              const raid::MemberLabel& label) {
  AlignedBuffer block(kBlockBytes);
  device::IoRequest request =
      device::IoRequest::read(label.array.front(lfs::kSuperblockSectors[0]), block.bytes());
  device::open_file_device(path, {.read_only = true, .lock = false})->execute(request);
  return request.error == 0 ? lfs::parse_superblock(block.bytes()) : std::nullopt;
}

// The name to open the volume on `path` by, if it is the one wanted, and else empty. All members of
// an array give the same one.
std::string name_if_wanted(const std::string& path, bool by_label, const std::string& wanted) {
  try {
    const std::optional<raid::MemberLabel> member = peek_at_label(path);
    const std::optional<lfs::Superblock> super =
        member ? peek_at_mirror(path, *member) : peek_at_superblock(path);
    if (super && (by_label ? super->label_text() == wanted
                           : strcasecmp(super->uuid_text().c_str(), wanted.c_str()) == 0)) {
      return member ? "UUID=" + super->uuid_text() : path;
    }
    return "";
  } catch (const Error&) {
    return "";  // an empty drive, or one that this user may not read
  }
}

// As udev names the links in /dev/disk/by-label.
std::string encode_for_udev(const std::string& text) {
  // A byte may become \xNN, and libblkid wants room for one more.
  std::vector<char> encoded(4 * (text.size() + 1));
  const int result = blkid_encode_string(text.c_str(), encoded.data(), encoded.size());
  invariant(result == 0, "the encoded label fits");
  return encoded.data();
}

std::string name_properties(const std::string& uuid, std::string label) {
  std::string lines = fmt::format("ID_FS_UUID={0}\nID_FS_UUID_ENC={0}\n", uuid);
  if (!label.empty()) {
    lines += fmt::format("ID_FS_LABEL_ENC={}\n", encode_for_udev(label));
    std::ranges::replace_if(label, [](unsigned char code) { return code <= ' '; }, '_');
    lines += fmt::format("ID_FS_LABEL={}\n", label);
  }
  return lines;
}

}  // namespace

std::string resolve_device(const std::string& spec) {
  const bool by_label = spec.starts_with("LABEL=");
  if (!by_label && !spec.starts_with("UUID=")) {
    return spec;
  }
  std::string wanted = spec.substr(spec.find('=') + 1);
  if (wanted.size() >= 2 && wanted.front() == '"' && wanted.back() == '"') {
    wanted = wanted.substr(1, wanted.size() - 2);
  }
  std::string found;
  for (const std::string& device : devices_to_search()) {
    const std::string path = name_if_wanted(device, by_label, wanted);
    if (path.empty() || path == found) {
      continue;
    }
    if (!found.empty()) {
      fail(ENOTUNIQ, "{}: both {} and {} match; name the device instead", spec, found, path);
    }
    found = path;
  }
  if (found.empty()) {
    fail(ENOENT,
         "{}: no readable block device holds that volume; an image goes by its path, and so does a "
         "volume whose start is damaged, which fsck.lfs -y repairs",
         spec);
  }
  return found;
}

bool is_array_mounted_on(const std::string& spec, const std::string& directory) {
  const std::optional<device::MountEntry> mount = device::mount_at(directory);
  if (!mount || !mount->is_tracklfs()) {
    return false;
  }
  const std::string stand_in = device::file_behind(*mount);
  return std::ranges::any_of(resolve_drives(spec), [&](const std::string& drive) {
    const std::optional<raid::MemberLabel> label = peek_at_label(drive);
    return label && stand_in.find(label->array.mount_tag()) != std::string::npos &&
           is_in_use(drive);
  });
}

std::string udev_properties(const std::string& device) {
  if (const std::optional<lfs::JournalLabel> journal = peek_at_journal_label(device)) {
    return "ID_FS_TYPE=lfs_journal\nID_FS_USAGE=other\n" +
           name_properties(format_uuid(journal->volume_uuid), "");
  }
  if (const std::optional<raid::MemberLabel> member = peek_at_label(device)) {
    const std::optional<lfs::Superblock> super = peek_at_mirror(device, *member);
    return "ID_FS_TYPE=lfs_member\nID_FS_USAGE=raid\n" +
           name_properties(format_uuid(member->array.uuid), super ? super->label_text() : "") +
           fmt::format("TRACKLFS_MEMBER={}\nTRACKLFS_MEMBERS={}\n", member->index + 1,
                       member->array.members.size());
  }
  const std::optional<lfs::Superblock> super = peek_at_superblock(device);
  if (!super) {
    lfs::refuse_without_first_superblock(
        *device::open_file_device(device, {.read_only = true, .lock = false}));
  }
  return "ID_FS_TYPE=lfs\nID_FS_USAGE=filesystem\n" +
         name_properties(super->uuid_text(), super->label_text());
}

}  // namespace tracklfs::open
