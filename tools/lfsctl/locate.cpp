// From a sector in the kernel's log to the files there.
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <charconv>
#include <filesystem>

#include "base/units.hpp"
#include "device/sysfs_disk.hpp"
#include "lfsctl/commands.hpp"
#include "open/open_drive.hpp"

namespace tracklfs::lfsctl {
namespace {

constexpr uint64_t kMaxLocatedSectors = 64 * kMiB / kSectorBytes;

// One of the volume's drives.
struct VolumeDrive {
  std::string name;
  std::optional<size_t> member;  // none for a journal device
  std::string disk;              // the whole one, of which it may be a partition
  uint64_t first_sector = 0;     // on that disk
};

VolumeDrive volume_drive(const std::string& name, std::optional<size_t> member) {
  const std::string path = open::image_path(name);
  if (struct stat status{}; stat(path.c_str(), &status) == 0 && S_ISBLK(status.st_mode)) {
    const device::SysfsDisk disk(status.st_rdev);
    return {name, member, disk.drive_node(), disk.partition_offset() / kSectorBytes};
  }
  return {name, member, path};
}

std::vector<VolumeDrive> drives_of(const Json& stat) {
  std::vector<VolumeDrive> drives;
  const Json& members = stat.at("members");
  if (members.empty()) {
    drives.push_back(volume_drive(stat.at("device"), 0));
  }
  for (size_t index = 0; index < members.size(); ++index) {
    if (const Json& name = members[index].at("device"); !name.is_null()) {
      drives.push_back(volume_drive(name, index));
    }
  }
  if (const Json journal = stat.value("journal_device", Json()); !journal.is_null()) {
    drives.push_back(volume_drive(journal, std::nullopt));
  }
  return drives;
}

// The kernel's log leaves /dev/ out.
bool names_drive(const std::string& given, const std::string& path) {
  std::error_code error;
  const auto resolved = [&](const std::string& name) {
    return std::filesystem::weakly_canonical(open::image_path(name), error);
  };
  return resolved(given) == resolved(path) || resolved("/dev/" + given) == resolved(path);
}

// Returns the drive that holds a sector of `given`, and that sector's number within it.
std::pair<VolumeDrive, uint64_t> find_sector(const std::vector<VolumeDrive>& drives,
                                             const std::string& given, uint64_t sector) {
  const VolumeDrive* nearest = nullptr;  // a disk may hold several of them
  std::vector<std::string> names;
  for (const VolumeDrive& drive : drives) {
    if (names_drive(given, drive.name)) {
      return {drive, sector};
    }
    if (names_drive(given, drive.disk) && drive.first_sector <= sector &&
        (nearest == nullptr || drive.first_sector > nearest->first_sector)) {
      nearest = &drive;
    }
    names.push_back(drive.name);
  }
  if (nearest == nullptr) {
    fail(ENODEV,
         "{}: its sector {} is no part of the volume, which lies on {}; beneath LVM or LUKS, give "
         "the mapped device and its own sector",
         given, sector, fmt::join(names, ", "));
  }
  return {*nearest, sector - nearest->first_sector};
}

uint64_t parse_sector(const std::string& text) {
  uint64_t sector = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), sector);
  if (error != std::errc() || end != text.data() + text.size()) {
    throw cli::UsageError(fmt::format("the SECTOR must be a whole number, and is '{}'", text));
  }
  return sector;
}

Rows located_rows(const Json& result) {
  Rows rows{{"Drive", fmt::format("{}, from its sector {}", result.at("device").get<std::string>(),
                                  json_text(result.at("sector")))}};
  for (const Json& item : result.at("contents")) {
    const std::string holds = item.at("holds");
    if (const Json& path = item.at("path"); path.is_null()) {
      rows.emplace_back("Holds", holds);
    } else {
      rows.emplace_back("File", fmt::format("{}: {}", path.get<std::string>(), holds));
    }
  }
  return rows;
}

int locate_sectors(const cli::Arguments& arguments) {
  const uint64_t given_sector = parse_sector(arguments.operand(2));
  const uint64_t count = arguments.number("count", 1, kMaxLocatedSectors).value_or(1);
  Target target(arguments.operand(0));
  const auto [drive, sector] =
      find_sector(drives_of(target.call("stat")), arguments.operand(1), given_sector);
  Json result;
  if (drive.member) {
    result = target.work("Searching", "locate",
                         {{"member", *drive.member}, {"sector", sector}, {"count", count}});
  } else {
    result["contents"].push_back({{"path", nullptr}, {"holds", "the journal"}});
  }
  result["device"] = drive.name;
  result["sector"] = sector;
  print_result(arguments, result, located_rows);
  return 0;
}

}  // namespace

cli::Command locate_command() {
  return {
      .name = "locate",
      .purpose = "Name the files in a sector that the kernel's log complains of",
      .operands = {"TARGET", "DRIVE", "SECTOR"},
      .options = {{"count", "N", "look at so many sectors (default: 1)"}, kJsonOption},
      .run = locate_sectors,
      .details =
          "For \"I/O error, dev sdb, sector 123456\", DRIVE is sdb and SECTOR is 123456. Sectors "
          "have\n"
          "512 bytes, and count from the start of DRIVE: a whole disk, a partition or an image.",
  };
}

}  // namespace tracklfs::lfsctl
