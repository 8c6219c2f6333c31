#include "device/sysfs_disk.hpp"

#include <fmt/format.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/units.hpp"

namespace tracklfs::device {
namespace {

// The attribute's text after `skip` bytes, without the padding around it.
std::string sysfs_text(const std::string& path, size_t skip = 0) {
  constexpr std::string_view kPadding(" \n\0", 3);
  std::ostringstream contents;
  contents << std::ifstream(path).rdbuf();
  const std::string text = contents.str();
  const size_t first = text.find_first_not_of(kPadding, skip);
  if (first == std::string::npos) {
    return "";
  }
  return text.substr(first, text.find_last_not_of(kPadding) + 1 - first);
}

uint64_t leading_number(std::string_view text) {
  uint64_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

uint64_t sysfs_number(const std::string& path) {
  return leading_number(sysfs_text(path));
}

std::string node_for(const std::string& folder) {
  std::error_code absent;
  return "/dev" / std::filesystem::canonical(folder, absent).filename();
}

std::string serial_number(const std::string& drive_folder) {
  constexpr size_t kVpdHeaderBytes = 4;
  std::string serial = sysfs_text(drive_folder + "/device/vpd_pg80", kVpdHeaderBytes);
  for (const char* other : {"/device/serial", "/serial", "/device/wwid"}) {
    if (serial.empty()) {
      serial = sysfs_text(drive_folder + other);
    }
  }
  return serial;
}

std::string drive_folder_of(const std::string& folder) {
  return sysfs_number(folder + "/partition") > 0 ? folder + "/.." : folder;
}

bool has_idling_scheduler(const std::string& drive_folder) {
  std::error_code absent;
  for (const auto& lower : std::filesystem::directory_iterator(drive_folder + "/slaves", absent)) {
    if (has_idling_scheduler(drive_folder_of(lower.path()))) {
      return true;
    }
  }
  return sysfs_number(drive_folder + "/queue/iosched/slice_idle") > 0;
}

}  // namespace

SysfsDisk::SysfsDisk(dev_t number)
    : number_(number),
      folder_(fmt::format("/sys/dev/block/{}:{}", major(number), minor(number))),
      drive_folder_(drive_folder_of(folder_)) {}

std::vector<SysfsDisk> SysfsDisk::loops() {
  std::vector<SysfsDisk> disks;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator("/sys/block", absent)) {
    if (!std::filesystem::exists(entry.path() / "loop", absent)) {
      continue;
    }
    const std::string pair = sysfs_text(entry.path() / "dev");
    const auto major_number = static_cast<unsigned>(leading_number(pair));
    const auto minor_number =
        static_cast<unsigned>(leading_number(pair.substr(pair.find(':') + 1)));
    disks.emplace_back(makedev(major_number, minor_number));
  }
  return disks;
}

std::string SysfsDisk::node() const {
  return node_for(folder_);
}

std::string SysfsDisk::drive_node() const {
  return node_for(drive_folder_);
}

std::string SysfsDisk::identity() const {
  const std::string model = sysfs_text(drive_folder_ + "/device/model");
  const std::string serial = serial_number(drive_folder_);
  std::string identity = model.empty() || serial.empty() ? model + serial : model + " " + serial;
  std::replace_if(
      identity.begin(), identity.end(), [](char letter) { return letter < ' ' || letter > '~'; },
      '?');
  return identity;
}

uint64_t SysfsDisk::partition_offset() const {
  return sysfs_number(folder_ + "/start") * kSectorBytes;
}

uint64_t SysfsDisk::max_request_bytes() const {
  return sysfs_number(drive_folder_ + "/queue/max_sectors_kb") * kKiB;
}

uint64_t SysfsDisk::max_scattered_bytes() const {
  return sysfs_number(drive_folder_ + "/queue/max_segments") * getpagesize();
}

bool SysfsDisk::idles_between_threads() const {
  return has_idling_scheduler(drive_folder_);
}

uint64_t SysfsDisk::physical_sector_bytes() const {
  return sysfs_number(drive_folder_ + "/queue/physical_block_size");
}

bool SysfsDisk::is_listed() const {
  std::error_code absent;
  return std::filesystem::exists(folder_, absent);
}

bool SysfsDisk::is_host_managed() const {
  return sysfs_text(drive_folder_ + "/queue/zoned") == "host-managed";
}

// SCSI says "offline" or "transport-offline", and NVMe "dead".
bool SysfsDisk::is_offline() const {
  const std::string state = sysfs_text(drive_folder_ + "/device/state");
  return state.ends_with("offline") || state == "dead";
}

std::optional<LoopBacking> SysfsDisk::backing() const {
  std::string path = sysfs_text(drive_folder_ + "/loop/backing_file");
  if (path.empty()) {
    return std::nullopt;
  }
  return LoopBacking{.path = std::move(path),
                     .offset = sysfs_number(drive_folder_ + "/loop/offset") + partition_offset(),
                     .length = sysfs_number(folder_ + "/size") * kSectorBytes};
}

}  // namespace tracklfs::device
