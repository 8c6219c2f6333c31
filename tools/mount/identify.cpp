#include "mount/identify.hpp"

#include <strings.h>

#include <algorithm>
#include <filesystem>

#include "device/file_device.hpp"
#include "lfs/io/fixed_area.hpp"

namespace lfs {
namespace {

// Only the first copy counts: without it, the device may have been given to another use.
std::optional<Superblock> peek_at_superblock(const std::string& path) {
  const auto device = open_file_device(path, {.read_only = true, .lock = false});
  std::optional<Superblock> super = read_superblocks(*device)[0];
  if (super && (super->incompatible_features & kFeatureArray) != 0) {
    return std::nullopt;  // one member is not the volume
  }
  return super;
}

bool holds_volume(const std::string& path, bool by_label, const std::string& wanted) {
  try {
    const std::optional<Superblock> super = peek_at_superblock(path);
    return super && (by_label ? super->label_text() == wanted
                              : strcasecmp(super->uuid_text().c_str(), wanted.c_str()) == 0);
  } catch (const Error&) {
    return false;  // an empty drive, or one that this user may not read
  }
}

// As udev names the links in /dev/disk/by-label.
std::string encode_for_udev(std::string_view text) {
  std::string encoded;
  for (const char character : text) {
    const auto code = static_cast<unsigned char>(character);
    const bool plain =
        std::isalnum(code) != 0 || code >= 0x80 || std::strchr("#+-.:=@_", code) != nullptr;
    encoded += plain ? std::string(1, character) : fmt::format("\\x{:02x}", code);
  }
  return encoded;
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
  for (const auto& entry : std::filesystem::directory_iterator("/sys/class/block")) {
    std::string path = "/dev" / entry.path().filename();
    std::ranges::replace(path, '!', '/');
    if (!holds_volume(path, by_label, wanted)) {
      continue;
    }
    if (!found.empty()) {
      fail(ENOTUNIQ, "{}: both {} and {} match; name the device instead", spec, found, path);
    }
    found = path;
  }
  if (found.empty()) {
    fail(ENOENT,
         "{}: no readable block device holds that volume; an image or an array goes by its path",
         spec);
  }
  return found;
}

std::string udev_properties(const std::string& device) {
  const std::optional<Superblock> super = peek_at_superblock(device);
  if (!super) {
    fail(EINVAL, "{}: not a trackLFS volume", device);
  }
  std::string lines =
      fmt::format("ID_FS_TYPE=lfs\nID_FS_USAGE=filesystem\nID_FS_UUID={0}\nID_FS_UUID_ENC={0}\n",
                  super->uuid_text());
  if (std::string label = super->label_text(); !label.empty()) {
    lines += fmt::format("ID_FS_LABEL_ENC={}\n", encode_for_udev(label));
    std::ranges::replace_if(label, [](unsigned char code) { return code <= ' '; }, '_');
    lines += fmt::format("ID_FS_LABEL={}\n", label);
  }
  return lines;
}

}  // namespace lfs
