#include "lfsctl/target.hpp"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <filesystem>
#include <fstream>

#include "admin/admin.hpp"
#include "cleaner/housekeeper.hpp"
#include "common/interrupt.hpp"
#include "common/progress_bar.hpp"
#include "lfs/volume.hpp"
#include "raid/open_device.hpp"
#include "sim/open_drive.hpp"

namespace lfs {
namespace {

std::string device_number_text(dev_t number) {
  return fmt::format("{}:{}", major(number), minor(number));
}

bool is_one_file(const std::string& first, const std::string& second) {
  struct stat one{};
  struct stat other{};
  return stat(first.c_str(), &one) == 0 && stat(second.c_str(), &other) == 0 &&
         one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

// Root's mount of an image shows a loop device as its source.
bool is_mount_of(const MountEntry& mount, const std::string& path) {
  std::string behind_loop;
  std::ifstream loop(fmt::format("/sys/dev/block/{}/loop/backing_file", mount.device_number));
  std::getline(loop, behind_loop);
  return is_one_file(mount.source, path) || is_one_file(behind_loop, path);
}

std::optional<MountEntry> mount_of_device(const std::string& name) {
  for (const std::string& drive : listed_drives(name)) {
    for (const MountEntry& mount : read_mount_table()) {
      if (mount.is_tracklfs() && is_mount_of(mount, image_path(drive))) {
        return mount;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<MountEntry> mount_holding(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0) {
    for (const MountEntry& mount : read_mount_table()) {
      if (mount.is_tracklfs() && mount.device_number == device_number_text(status.st_dev)) {
        return mount;
      }
    }
  }
  return std::nullopt;
}

std::optional<MountEntry> mount_named(const std::string& name) {
  if (std::optional<MountEntry> mount = mount_at(name); mount && mount->is_tracklfs()) {
    return mount;
  }
  if (std::error_code error; !std::filesystem::is_directory(name, error)) {
    return mount_of_device(name);
  }
  const std::optional<MountEntry> mount = mount_holding(name);
  return mount ? mount : tracklfs_mount_at(name);
}

// Stands in for the daemon. A volume is open for writing only during a command, so what a command
// reports has also been checkpointed.
class Target::Unmounted {
 public:
  // Writing to an array that lacks a member would make that member stale.
  Unmounted(const std::string& name, bool read_only)
      : device_(open_device(name, system_clock(), {.read_only = read_only}, read_only)),
        read_only_(read_only || device_->info().read_only),
        commands_(admin_commands({.device = *device_,
                                  .volume = std::bind_front(&Unmounted::volume, this),
                                  .housekeeper = std::bind_front(&Unmounted::housekeeper, this)})) {
  }

  Json run(const std::string& command, const Json& arguments, const Progress& progress) {
    Json result;
    try {
      result = commands_.at(command)(arguments, progress);
    } catch (const Error&) {
      if (volume_ && !volume_->health().failed()) {
        finish_writing();
      }
      throw;
    }
    finish_writing();
    return result;
  }

 private:
  Volume& volume() {
    if (!volume_) {
      volume_.emplace(*device_, system_clock(), VolumeOptions{.read_only = read_only_});
      housekeeper_.emplace(*volume_, CleanerOptions{});
    }
    return *volume_;
  }

  Housekeeper& housekeeper() {
    volume();
    return *housekeeper_;
  }

  void finish_writing() {
    if (volume_ && !read_only_) {
      volume_->close();
      housekeeper_.reset();
      volume_.reset();
    }
  }

  std::unique_ptr<BlockDevice> device_;
  bool read_only_;
  std::optional<Volume> volume_;
  std::optional<Housekeeper> housekeeper_;
  ControlCommands commands_;
};

Target::Target(std::string name, Access access)
    : name_(std::move(name)), mount_(mount_named(name_)) {
  if (mount_) {
    client_.emplace(*mount_);
  } else {
    unmounted_ = std::make_unique<Unmounted>(name_, access == Access::kRead);
  }
}

Target::~Target() = default;

Json Target::run(const std::string& command, const Json& arguments, const Progress& progress) {
  Json result = client_ ? client_->call(command, arguments, progress)
                        : unmounted_->run(command, arguments, progress);
  fail_if_interrupted();
  return result;
}

Json Target::call(const std::string& command, const Json& arguments) {
  return run(command, arguments, [](uint64_t, uint64_t) { return !interrupted(); });
}

Json Target::work(const std::string& label, const std::string& command, const Json& arguments) {
  ProgressBar bar(label);
  return run(command, arguments, bar.callback());
}

void Target::for_each_batch(const std::string& label, const std::string& command, Json arguments,
                            const std::function<void(const Json&)>& take) {
  ProgressBar bar(label);
  while (true) {
    const Json batch = call(command, arguments);
    take(batch);
    if (batch.at("next").is_null()) {
      return;
    }
    arguments["from"] = batch["next"];
    if (!label.empty()) {
      bar.update(batch["next"], batch.at("end"));
    }
  }
}

// The kernel looks names up on a mount, since JSON cannot carry every name to the daemon.
Json Target::file_arguments(const std::string& path) const {
  if (!mount_) {
    return {{"path", path}};
  }
  int first_error = 0;
  for (const std::string& candidate : {path, mount_->directory + "/" + path}) {
    struct stat status{};
    if (stat(candidate.c_str(), &status) != 0) {
      first_error = first_error == 0 ? errno : first_error;
    } else if (device_number_text(status.st_dev) == mount_->device_number) {
      return {{"inode", status.st_ino}};
    }
  }
  const int code = first_error == 0 ? EXDEV : first_error;
  fail(code, "{}: not found on the volume at {}: {}", path, mount_->directory, error_text(code));
}

}  // namespace lfs
