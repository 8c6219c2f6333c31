#include "lfsctl/target.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "cli/interrupt.hpp"
#include "cli/progress_bar.hpp"
#include "control/admin.hpp"
#include "control/socket/status_server.hpp"
#include "lfs/volume.hpp"
#include "maintenance/housekeeper.hpp"
#include "open/mount_search.hpp"
#include "open/open_device.hpp"
#include "open/open_drive.hpp"

namespace tracklfs::lfsctl {
namespace {

std::string& named_journal_device() {
  static std::string name;
  return name;
}

}  // namespace

std::optional<device::MountEntry> mount_holding(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0) {
    for (const device::MountEntry& mount : device::read_mount_table()) {
      if (mount.is_tracklfs() && mount.device_number == device::device_number_text(status.st_dev)) {
        return mount;
      }
    }
  }
  return std::nullopt;
}

std::optional<device::MountEntry> mount_named(const std::string& name) {
  if (std::optional<device::MountEntry> mount = device::mount_at(name);
      mount && mount->is_tracklfs()) {
    return mount;
  }
  if (std::error_code error; !std::filesystem::is_directory(name, error)) {
    return open::mount_of_device(name);
  }
  const std::optional<device::MountEntry> mount = mount_holding(name);
  return mount ? mount : device::tracklfs_mount_at(name);
}

void offer_journal_device_option(cli::Command& command) {
  std::ranges::for_each(command.subcommands, offer_journal_device_option);
  if (command.operands.empty() ||
      (command.operands.front() != "TARGET" && command.operands.front() != "DEVICE")) {
    return;
  }
  command.options.push_back(kJournalDeviceOption);
  command.run = [run = std::move(command.run)](const cli::Arguments& arguments) {
    named_journal_device() = arguments.text("journal-device").value_or("");
    return run(arguments);
  };
}

std::unique_ptr<device::BlockDevice> open_unmounted(const std::string& name,
                                                    const device::OpenOptions& options,
                                                    bool degraded) {
  return open::open_device(name, system_clock(), options, degraded, named_journal_device());
}

// Stands in for the daemon. A volume is open for writing only during a command, so what a command
// reports has also been checkpointed.
class Target::Unmounted {
 public:
  Unmounted(const std::string& name, Access access)
      : device_(
            open_unmounted(name, {.read_only = access == Access::kRead}, access != Access::kWrite)),
        read_only_(device_->info().read_only),
        commands_(control::admin_commands(
            {.device = *device_,
             .volume = std::bind_front(&Unmounted::volume, this),
             .housekeeper = std::bind_front(&Unmounted::housekeeper, this)})) {}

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
  lfs::Volume& volume() {
    if (!volume_) {
      volume_.emplace(*device_, system_clock(), lfs::VolumeOptions{.read_only = read_only_});
      housekeeper_.emplace(*volume_, maintenance::CleanerOptions{});
    }
    return *volume_;
  }

  maintenance::Housekeeper& housekeeper() {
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

  std::unique_ptr<device::BlockDevice> device_;
  bool read_only_;
  std::optional<lfs::Volume> volume_;
  std::optional<maintenance::Housekeeper> housekeeper_;
  control::ControlCommands commands_;
};

Target::Target(std::string name, Access access)
    : name_(std::move(name)), mount_(mount_named(name_)) {
  if (mount_) {
    client_.emplace(*mount_);
  } else {
    unmounted_ = std::make_unique<Unmounted>(name_, access);
  }
}

Target::~Target() = default;

Json Target::run(const std::string& command, Json arguments, const Progress& progress,
                 const control::OpenFiles& files) {
  control::attach_files(arguments, files);
  Json result = client_ ? client_->call(command, arguments, progress, files)
                        : unmounted_->run(command, arguments, progress);
  cli::fail_if_interrupted();
  return result;
}

Json Target::call(const std::string& command, const Json& arguments) {
  return run(command, arguments, [](uint64_t, uint64_t) { return !cli::interrupted(); });
}

Json Target::call_within(Duration timeout, const std::string& command, const Json& arguments) {
  const TimePoint deadline = system_clock().now() + timeout;
  return run(command, arguments, [&](uint64_t, uint64_t) {
    if (mount_ && system_clock().now() >= deadline) {
      control::fail_unanswered(*mount_);
    }
    return !cli::interrupted();
  });
}

Json Target::work(const std::string& label, const std::string& command, const Json& arguments,
                  const control::OpenFiles& files) {
  cli::ProgressBar bar(label);
  return run(command, arguments, bar.callback(), files);
}

void Target::for_each_batch(const std::string& label, const std::string& command, Json arguments,
                            const std::function<void(const Json&)>& take) {
  cli::ProgressBar bar(label);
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
    } else if (device::device_number_text(status.st_dev) == mount_->device_number) {
      return {{"inode", status.st_ino}};
    }
  }
  const int code = first_error == 0 ? EXDEV : first_error;
  fail(code, "{}: not found on the volume at {}: {}", path, mount_->directory, error_text(code));
}

}  // namespace tracklfs::lfsctl
