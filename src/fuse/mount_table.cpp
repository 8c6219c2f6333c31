#include "fuse/mount_table.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/error.hpp"

namespace lfs {
namespace {

// The kernel writes spaces and the like as a backslash and three octal digits.
std::string unescape_mount_field(std::string_view field) {
  std::string text;
  while (!field.empty()) {
    unsigned char code = field[0];
    const bool escaped = code == '\\' && field.size() >= 4;
    if (escaped) {
      std::from_chars(field.data() + 1, field.data() + 4, code, 8);
    }
    text += static_cast<char>(code);
    field.remove_prefix(escaped ? 4 : 1);
  }
  return text;
}

uint32_t owner_among(std::string_view options) {
  constexpr std::string_view kKey = ",user_id=";
  uint32_t owner = 0;
  if (const size_t at = options.find(kKey); at != std::string_view::npos) {
    std::from_chars(options.data() + at + kKey.size(), options.data() + options.size(), owner);
  }
  return owner;
}

// See proc_pid_mountinfo(5).
std::optional<MountEntry> parse_mount_line(const std::string& line) {
  std::vector<std::string> fields;
  std::istringstream stream(line);
  for (std::string field; std::getline(stream, field, ' ');) {
    fields.push_back(unescape_mount_field(field));
  }
  const auto separator = std::ranges::find(fields, "-");
  if (separator - fields.begin() < 6 || fields.end() - separator < 4) {
    return std::nullopt;
  }
  return MountEntry{.device_number = fields[2],
                    .directory = fields[4],
                    .type = separator[1],
                    .source = separator[2],
                    .read_only = separator[3].starts_with("ro"),
                    .owner = owner_among(separator[3])};
}

// Looks inside the last component only if it must: its daemon may be dead, or another user's.
std::string resolve_mount_point(const std::string& directory) {
  namespace fs = std::filesystem;
  std::error_code error;
  fs::path path = fs::absolute(directory, error);
  if (!path.has_filename()) {
    path = path.parent_path();
  }
  const fs::path resolved = fs::canonical(path, error);
  return error ? fs::canonical(path.parent_path(), error) / path.filename() : resolved;
}

}  // namespace

std::vector<MountEntry> parse_mount_table(std::string_view text) {
  std::vector<MountEntry> entries;
  std::istringstream stream{std::string(text)};
  for (std::string line; std::getline(stream, line);) {
    if (std::optional<MountEntry> entry = parse_mount_line(line)) {
      entries.push_back(std::move(*entry));
    }
  }
  return entries;
}

std::vector<MountEntry> read_mount_table() {
  const std::ifstream file(kMountTablePath);
  if (!file) {
    fail_errno("cannot read {}", kMountTablePath);
  }
  std::ostringstream text;
  text << file.rdbuf();
  return parse_mount_table(text.view());
}

const MountEntry* topmost_mount(const std::vector<MountEntry>& table, std::string_view directory) {
  const auto found =
      std::ranges::find(table.rbegin(), table.rend(), directory, &MountEntry::directory);
  return found == table.rend() ? nullptr : &*found;
}

std::optional<MountEntry> mount_at(const std::string& directory) {
  const std::vector<MountEntry> table = read_mount_table();
  const MountEntry* entry = topmost_mount(table, resolve_mount_point(directory));
  return entry == nullptr ? std::nullopt : std::optional(*entry);
}

MountEntry tracklfs_mount_at(const std::string& directory) {
  const std::optional<MountEntry> entry = mount_at(directory);
  if (!entry || !entry->is_tracklfs()) {
    fail(EINVAL,
         "{}: no trackLFS volume is mounted there; findmnt -t fuse.lfs,fuseblk.lfs lists them",
         directory);
  }
  return *entry;
}

}  // namespace lfs
