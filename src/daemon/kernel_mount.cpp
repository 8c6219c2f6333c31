#include "daemon/kernel_mount.hpp"

#include <fuse.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include <filesystem>
#include <fstream>

#include "base/log.hpp"
#include "control/socket/client.hpp"
#include "device/loop_device.hpp"
#include "open/open_drive.hpp"
#include "raid/array.hpp"

namespace tracklfs::daemon {
namespace {

constexpr const char* kFuseDevice = "/dev/fuse";
constexpr unsigned kReadAheadKiB = 2048;

FileDescriptor open_fuse_device() {
  FileDescriptor channel = FileDescriptor::try_open(kFuseDevice, O_RDWR);
  if (channel) {
    return channel;
  }
  const int code = errno;
  fail(code, "cannot open {}: {}; {}", kFuseDevice, error_text(code),
       code == EACCES ? "mount as root, or have root run 'chmod 666 /dev/fuse'"
                      : "run 'modprobe fuse', or start the container with '--device /dev/fuse "
                        "--cap-add SYS_ADMIN'");
}

std::string kernel_options_of(const MountOptions& options) {
  std::string list = "default_permissions";
  for (const std::string& option : options.kernel_options) {
    list += "," + option;
  }
  return list;
}

// What the list of mounts shows. As with mount(8), a mapped device keeps its name.
std::string source_name(const std::string& device) {
  std::error_code error;
  const std::string path = std::filesystem::canonical(device, error);
  return error || device.starts_with("/dev/mapper/") ? device : path;
}

// Mounts as root. False, with errno set, if the kernel refuses.
bool mount_directly(const std::string& source, const std::string& directory,
                    const MountOptions& options, const FileDescriptor& channel,
                    bool on_block_device) {
  const std::string data = fmt::format(
      "fd={},rootmode={:o},user_id={},group_id={},allow_other,{}{}", channel.get(), S_IFDIR,
      getuid(), getgid(), kernel_options_of(options), on_block_device ? ",blksize=4096" : "");
  return mount(source.c_str(), directory.c_str(), on_block_device ? "fuseblk.lfs" : "fuse.lfs",
               options.flags, data.c_str()) == 0;
}

// Any member may die or be replaced, so an array's mount rests on none, but on an empty file in
// memory. lfsctl finds the mount by that file's name.
FileDescriptor stand_in_for(raid::Array& array) {
  FileDescriptor file(memfd_create(array.member_set().label().mount_tag().c_str(), MFD_CLOEXEC));
  if (!file || ftruncate(file.get(), kMiB) != 0) {
    fail_errno("cannot make a file in memory");
  }
  return file;
}

// The kernel only claims the block device, and never reads or writes it. So a loop device will do.
// One is needed for a block device too, if the kernel mounts none that is open for writing.
void mount_on_block_device(device::BlockDevice& device, const std::string& directory,
                           const MountOptions& options, const FileDescriptor& channel) {
  raid::Array* array = raid::as_array(device);
  const FileDescriptor stand_in = array != nullptr ? stand_in_for(*array) : FileDescriptor();
  const std::string path = stand_in ? fmt::format("/proc/self/fd/{}", stand_in.get())
                                    : source_name(open::image_path(device.info().name));
  if (std::filesystem::is_block_file(path)) {
    if (mount_directly(path, directory, options, channel, true)) {
      return;
    }
    if (errno != EBUSY) {
      fail_errno("{}: cannot mount as fuseblk", path);
    }
  }
  // The kernel would refuse a later remount for writing, were the anchor read-only.
  const device::LoopDevice loop(path,
                                {.read_only = access(path.c_str(), W_OK) != 0, .anchor = true});
  if (!mount_directly(loop.path(), directory, options, channel, true)) {
    fail_errno("{}: cannot mount as fuseblk", loop.path());
  }
}

FileDescriptor mount_as_root(device::BlockDevice& device, const std::string& directory,
                             const MountOptions& options) {
  FileDescriptor channel = open_fuse_device();
  std::string obstacle;
  try {
    mount_on_block_device(device, directory, options, channel);
    return channel;
  } catch (const Error& error) {
    if (error.code() == EBUSY) {
      throw;
    }
    obstacle = error.what();
  }
  if (!mount_directly(source_name(device.info().name), directory, options, channel, false)) {
    const int code = errno;
    fail(code, "{}: cannot mount there: {}{}", directory, error_text(code),
         code == EPERM || code == EACCES
             ? "; a container needs '--cap-add SYS_ADMIN --security-opt apparmor=unconfined'"
             : "");
  }
  log(Severity::kWarning, "{}; mounted as plain fuse, so unmount with 'lfsctl umount'", obstacle);
  return channel;
}

// libfuse turns to fusermount3, which adds nosuid and nodev.
FileDescriptor mount_as_user(const std::string& device, const std::string& directory,
                             const MountOptions& options) {
  std::string list = kernel_options_of(options);
  for (const auto& [flag, name] : {std::pair{MS_RDONLY, ",ro"},
                                   {MS_NOEXEC, ",noexec"},
                                   {MS_NOATIME, ",noatime"},
                                   {MS_SYNCHRONOUS, ",sync"},
                                   {MS_DIRSYNC, ",dirsync"}}) {
    list += options.has(flag) ? name : "";
  }
  list += ",subtype=lfs,fsname=";
  for (const char character : source_name(device)) {
    list += character == ',' || character == '\\' ? "\\" : "";
    list += character;
  }
  FileDescriptor channel(fuse_open_channel(directory.c_str(), list.c_str()));
  if (!channel) {
    fail(EPERM,
         "{}: fusermount3 did not mount it; an ordinary user needs the package fuse3, and write "
         "access to the directory",
         directory);
  }
  fcntl(channel.get(), F_SETFD, FD_CLOEXEC);
  return channel;
}

}  // namespace

std::string prepare_mount_point(const std::string& directory) {
  std::error_code error;
  const std::string path = std::filesystem::canonical(directory, error);
  if (!error) {
    // A dead mount's attributes may still be cached, but never its free space.
    [[maybe_unused]] const auto space = std::filesystem::space(path, error);
  }
  if (error.value() == ENOTCONN) {
    fail(ENOTCONN, "{}: the daemon of an earlier mount has died; unmount that first", directory);
  }
  if (error) {
    fail(error.value(), "{}: cannot mount there: {}", directory, error.message());
  }
  if (!std::filesystem::is_directory(path)) {
    fail(ENOTDIR, "{}: cannot mount there: it is not a directory", directory);
  }
  open_fuse_device();
  return path;
}

FileDescriptor mount_in_kernel(device::BlockDevice& device, const std::string& directory,
                               const MountOptions& options) {
  return geteuid() == 0 ? mount_as_root(device, directory, options)
                        : mount_as_user(device.info().name, directory, options);
}

void raise_read_ahead(const device::MountEntry& mount) {
  const std::string_view suffix = mount.type.starts_with("fuseblk") ? "-fuseblk" : "";
  std::ofstream(fmt::format("/sys/class/bdi/{}{}/read_ahead_kb", mount.device_number, suffix))
      << kReadAheadKiB;
}

void remount(const std::string& directory, const std::string& option_list,
             const MountOptions& options) {
  const device::MountEntry entry = device::tracklfs_mount_at(directory);
  const auto set_flags = [&](unsigned long flags) {
    if (mount(nullptr, entry.directory.c_str(), nullptr, flags, nullptr) != 0) {
      const int code = errno;
      fail(code, "{}: cannot remount: {}", directory,
           code == EBUSY ? "files are open for writing, or open and deleted" : error_text(code));
    }
  };
  set_flags(options.flags);
  try {
    const nlohmann::json answer =
        control::ControlClient(entry).call("remount", {{"options", option_list}});
    if (answer.at("same_tuning") == false) {
      log(Severity::kWarning,
          "{}: only ro, rw, suid, dev, exec, compress and the atime options change on a remount; "
          "for the others, unmount and mount again",
          directory);
    }
  } catch (const Error& error) {
    // Only a volume that was read-only needs the daemon's word that it can be written.
    if (entry.read_only && !options.has(MS_RDONLY)) {
      set_flags(options.flags | MS_RDONLY);
      throw;
    }
    fail(error.code(), "{}: the kernel has taken the options, but the daemon did not confirm: {}",
         directory, error.what());
  }
}

}  // namespace tracklfs::daemon
