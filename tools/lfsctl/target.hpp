// A TARGET: a mounted volume, reached through its daemon, or an unmounted device.
#pragma once

#include <nlohmann/json.hpp>

#include <memory>
#include <optional>

#include "cli/command.hpp"
#include "control/socket/client.hpp"
#include "device/file_device.hpp"

namespace tracklfs::lfsctl {

using Json = nlohmann::json;

// The trackLFS mount that `path` lies on.
std::optional<device::MountEntry> mount_holding(const std::string& path);
// The mount that `name` stands for: by its mount point, a directory on it, or its device. None if
// `name` is no directory, and is not mounted.
std::optional<device::MountEntry> mount_named(const std::string& name);

inline const cli::Option kJournalDeviceOption{
    "journal-device", "DEVICE", "of an unmounted volume, where its UUID does not find it"};

// Gives that option to each subcommand that takes a TARGET or DEVICE, for open_unmounted().
void offer_journal_device_option(cli::Command& command);
// open::open_device(), with the journal device that the command line names.
std::unique_ptr<device::BlockDevice> open_unmounted(const std::string& name,
                                                    const device::OpenOptions& options,
                                                    bool degraded = false);

// For one thread. A call that Ctrl-C stops throws EINTR, and leaves the volume in good order.
class Target {
 public:
  // It matters only to an unmounted device. Writing to an array that lacks a member makes that
  // member stale, so kWrite refuses such an array.
  enum class Access { kRead, kWrite, kWriteDegraded };

  explicit Target(std::string name, Access access = Access::kRead);
  ~Target();

  const std::string& name() const { return name_; }
  const std::optional<device::MountEntry>& mount() const { return mount_; }

  // Runs a command of admin_commands().
  Json call(const std::string& command, const Json& arguments = Json::object());
  // The same, but throws ETIMEDOUT if a daemon takes longer. The target is then of no more use.
  Json call_within(Duration timeout, const std::string& command,
                   const Json& arguments = Json::object());
  // As call(), with a progress bar.
  Json work(const std::string& label, const std::string& command,
            const Json& arguments = Json::object(), const control::OpenFiles& files = {});
  // Runs a command that answers in batches, until the last. An empty label shows no bar.
  void for_each_batch(const std::string& label, const std::string& command, Json arguments,
                      const std::function<void(const Json&)>& take);

  // The arguments that name a file, for requested_file(). `path` starts at the volume's root,
  // unless it leads to the mount as it is.
  Json file_arguments(const std::string& path) const;

 private:
  class Unmounted;

  Json run(const std::string& command, Json arguments, const Progress& progress,
           const control::OpenFiles& files = {});

  std::string name_;
  std::optional<device::MountEntry> mount_;
  std::optional<control::ControlClient> client_;
  std::unique_ptr<Unmounted> unmounted_;
};

}  // namespace tracklfs::lfsctl
