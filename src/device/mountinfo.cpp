#include "device/mountinfo.hpp"

#include <libmount.h>
#include <sys/sysmacros.h>

#include <charconv>
#include <cstdio>
#include <memory>

#include "base/error.hpp"

namespace tracklfs::device {
namespace {

struct MountTableDeleter {
  void operator()(FILE* stream) const { fclose(stream); }
  void operator()(libmnt_table* table) const { mnt_unref_table(table); }
  void operator()(libmnt_iter* cursor) const { mnt_free_iter(cursor); }
};

template <typename Resource>
using MountTableHandle = std::unique_ptr<Resource, MountTableDeleter>;

MountEntry mount_entry_of(libmnt_fs* mount) {
  const auto text = [](const char* field) { return field != nullptr ? field : ""; };
  const char* options = text(mnt_fs_get_fs_options(mount));
  MountEntry entry{.device_number = device_number_text(mnt_fs_get_devno(mount)),
                   .directory = text(mnt_fs_get_target(mount)),
                   .type = text(mnt_fs_get_fstype(mount)),
                   .source = text(mnt_fs_get_source(mount)),
                   .read_only = mnt_optstr_get_option(options, "ro", nullptr, nullptr) == 0};
  entry.is_plain =
      std::string_view(text(mnt_fs_get_root(mount))) == "/" &&
      mnt_optstr_get_option(text(mnt_fs_get_vfs_options(mount)), "idmapped", nullptr, nullptr) != 0;
  char* owner = nullptr;
  size_t length = 0;
  if (mnt_optstr_get_option(options, "user_id", &owner, &length) == 0) {
    std::from_chars(owner, owner + length, entry.owner);
  }
  return entry;
}

std::vector<MountEntry> mount_entries_in(const MountTableHandle<FILE>& stream) {
  if (!stream) {
    fail_errno("cannot read {}", kMountTablePath);
  }
  const MountTableHandle<libmnt_table> table(mnt_new_table());
  const MountTableHandle<libmnt_iter> cursor(mnt_new_iter(MNT_ITER_FORWARD));
  const int error = table && cursor
                        ? -mnt_table_parse_stream(table.get(), stream.get(), kMountTablePath)
                        : ENOMEM;
  if (error != 0) {
    fail(error, "cannot read {}: {}", kMountTablePath, error_text(error));
  }
  std::vector<MountEntry> entries;
  for (libmnt_fs* mount = nullptr; mnt_table_next_fs(table.get(), cursor.get(), &mount) == 0;) {
    entries.push_back(mount_entry_of(mount));
  }
  return entries;
}

}  // namespace

std::string device_number_text(dev_t number) {
  return fmt::format("{}:{}", major(number), minor(number));
}

std::vector<MountEntry> parse_mount_table(std::string_view text) {
  std::string buffer(text);
  return mount_entries_in(MountTableHandle<FILE>(fmemopen(buffer.data(), buffer.size(), "r")));
}

std::vector<MountEntry> read_mount_table() {
  return mount_entries_in(MountTableHandle<FILE>(fopen(kMountTablePath, "re")));
}

}  // namespace tracklfs::device
