#include "daemon/daemon.hpp"

#include <poll.h>
#include <pthread.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>

#include "base/log.hpp"
#include "base/machine_memory.hpp"
#include "control/admin.hpp"
#include "daemon/kernel_mount.hpp"
#include "daemon/process.hpp"
#include "daemon/sync_fallback.hpp"
#include "device/device_lock.hpp"
#include "device/unmount.hpp"
#include "maintenance/catch_up.hpp"
#include "maintenance/trim.hpp"
#include "open/open_device.hpp"
#include "raid/array.hpp"

namespace tracklfs::daemon {
namespace {

// After a signal, programs get this long to close their files.
constexpr Duration kGraceTime = std::chrono::seconds(3);

// An array that nothing reads or writes would not otherwise notice that a member was pulled.
constexpr int kMemberCheckMilliseconds = 5000;
// An unmount takes the mount off the table before it cuts the channel.
constexpr int kCutMilliseconds = 5000;

constexpr unsigned long kAccessTimeFlags =
    MS_NOATIME | MS_RELATIME | MS_STRICTATIME | MS_NODIRATIME;

constexpr std::array kDuties{
    std::pair{maintenance::Housekeeper::Duty::kWriteBack, "lfs-write-back"},
    std::pair{maintenance::Housekeeper::Duty::kCommit, "lfs-commit"},
    std::pair{maintenance::Housekeeper::Duty::kUpkeep, "lfs-upkeep"},
    std::pair{maintenance::Housekeeper::Duty::kDropWindows, "lfs-windows"}};

// So many outrun an array at zstd's default level.
constexpr unsigned kMaxCompressors = 8;

void set_repairing(device::BlockDevice& device, bool repairing) {
  if (raid::Array* array = raid::as_array(device)) {
    array->set_repairing(repairing);
  }
}

}  // namespace

Daemon::Daemon(std::string device, MountOptions options)
    : name_(std::move(device)),
      options_(sized_for_memory(std::move(options), usable_memory_bytes())) {
  open_device_for_mount();
  read_only_ = options_.volume.read_only;
  set_repairing(*device_, !read_only_);
  // A member that is back before the journal opens has its commits placed by its own skip model.
  if (raid::Array* array = raid::as_array(*device_); array != nullptr && !read_only_) {
    maintenance::next_to_catch_up(*array);
  }
  volume_.emplace(*device_, system_clock(), options_.volume);
  housekeeper_.emplace(*volume_, options_.cleaner);
}

void Daemon::open_device_for_mount() {
  const bool read_only = options_.volume.read_only;
  if (options_.degraded && !read_only) {
    open::refuse_if_split(name_);
  }
  try {
    device_ =
        open::open_device(name_, system_clock(), {.read_only = read_only, .reserve = read_only},
                          options_.degraded, options_.journal_device);
  } catch (const Error& error) {
    if (error.code() != EROFS && error.code() != EACCES && error.code() != EPERM) {
      throw;
    }
    device_ = open::open_device(name_, system_clock(), {.read_only = true}, options_.degraded,
                                options_.journal_device);
  }
  if (device_->info().read_only && !options_.volume.read_only) {
    log(Severity::kWarning, "{}: it cannot be written, so it is mounted read-only", name_);
    options_ = parse_mount_options("ro", false, options_);
  }
}

void Daemon::serve(const std::string& directory, const std::function<void()>& ready) {
  try {
    const bool is_still_mounted = start(directory);
    ready();
    log(Severity::kInfo, "{}: mounted on {}", name_, directory);
    if (is_still_mounted) {
      wait_until_unmounted();
    }
  } catch (const std::exception&) {
    if (session_) {
      unmount_self(Duration::zero());
    }
    shut_down();
    throw;
  }
  shut_down();
  log(Severity::kInfo, "{}: unmounted", name_);
}

// False if someone has unmounted it meanwhile.
bool Daemon::start(const std::string& directory) {
  const auto start_thread = [this](maintenance::Housekeeper::Duty duty, const char* name) {
    housekeepers_.emplace_back([this, duty] { housekeeper_->serve(duty); });
    pthread_setname_np(housekeepers_.back().native_handle(), name);
  };
  for (const auto& [duty, name] : kDuties) {
    start_thread(duty, name);
  }
  for (unsigned left = std::clamp(std::thread::hardware_concurrency(), 2U, kMaxCompressors);
       left > 0; --left) {
    start_thread(maintenance::Housekeeper::Duty::kCompress, "lfs-compress");
  }
  add_commands();
  stop_signal_ = catch_stop_signals();

  FileDescriptor channel = mount_in_kernel(*device_, directory, options_);
  const std::vector<device::MountEntry> table = device::read_mount_table();
  const device::MountEntry* entry = device::topmost_mount(table, directory);
  const bool is_listed = entry != nullptr && entry->is_tracklfs();
  if (!fuse::is_channel_connected(channel.get(), is_listed ? 0 : kCutMilliseconds)) {
    return false;
  }
  if (!is_listed) {
    fail(ENOENT, "{}: the new mount is missing from {}", directory, device::kMountTablePath);
  }
  mount_ = *entry;
  try {
    abort_guard_.emplace(mount_, channel.get());
  } catch (const Error& error) {
    log(Severity::kInfo, "{}; if the daemon is killed, the mount may need 'umount -f'",
        error.what());
  }
  session_.emplace(
      std::move(channel),
      fuse::Backend{.volume = *volume_,
                    .clock = system_clock(),
                    .sync_directories = options_.has(MS_SYNCHRONOUS | MS_DIRSYNC),
                    .sync_attributes = options_.has(MS_SYNCHRONOUS),
                    .sync_nfs = options_.sync_nfs,
                    .reread_on_open = options_.volume.atime == lfs::AtimeMode::kStrict,
                    .catch_up_with_remount = [this] { return try_to_follow_kernel(); },
                    .trim = std::bind_front(&Daemon::trim, this),
                    .sync_trap = make_up_for_sync(mount_, options_, *volume_, *housekeeper_),
                    .wire = fuse::Wire(options_.idmap)});
  if (!session_->is_connected()) {
    return false;
  }
  raise_read_ahead(mount_);
  if (const std::lock_guard lock(remount_mutex_); !read_only_) {
    catch_up_in_background();
  }
  try {
    control_.emplace(mount_, commands_);
  } catch (const Error& error) {
    log_message(Severity::kWarning, error.what());  // the files are served all the same
  }
  return true;
}

// Under remount_mutex_.
void Daemon::catch_up_in_background() {
  const raid::Array* array = raid::as_array(*device_);
  const bool running =
      catching_up_.valid() && catching_up_.wait_for(Duration::zero()) != std::future_status::ready;
  if (array == nullptr || !array->is_mirror() || !array->degraded() || running) {
    return;
  }
  catching_up_ = std::async(std::launch::async, [this] {
    try {
      control::catch_up_mirror(*volume_, [this](uint64_t, uint64_t) { return !closing_; });
    } catch (const Error& error) {
      log_message(Severity::kError, error.what());
    }
  });
}

void Daemon::add_commands() {
  commands_ = control::admin_commands(
      {.device = *device_,
       .mounted = true,
       .volume = [this]() -> lfs::Volume& { return *volume_; },
       .housekeeper = [this]() -> maintenance::Housekeeper& { return *housekeeper_; },
       .kernel_cache = {[this](InodeNumber directory, std::string_view name) {
                          session_->drop_entry(directory, name);
                        },
                        [this](InodeNumber inode) { session_->drop_inode(inode); }}});
  commands_["is_mounted"] = [this](const nlohmann::json&, const Progress&) -> nlohmann::json {
    return session_->is_connected();
  };
  commands_["remount"] = [this](const nlohmann::json& arguments,
                                const Progress&) -> nlohmann::json {
    return {{"same_tuning", apply_remount(arguments.at("options"))}};
  };
}

bool Daemon::apply_remount(const std::string& option_list) {
  follow_kernel();
  const std::lock_guard lock(remount_mutex_);
  const MountOptions wanted = parse_mount_options(option_list, true, options_);
  volume_->inodes().set_atime_mode(wanted.volume.atime, wanted.volume.directory_atime);
  volume_->set_compression(wanted.volume.compression);
  options_.volume.compression = wanted.volume.compression;
  options_.flags = (options_.flags & ~kAccessTimeFlags) | (wanted.flags & kAccessTimeFlags);
  return same_tuning(options_, wanted);
}

uint64_t Daemon::trim(Extent range, uint64_t min_bytes, const Progress& progress) {
  return maintenance::trim_free_segments(
      *volume_, housekeeper_->cleaner(), range, min_bytes,
      [&](uint64_t done, uint64_t total) { return !closing_ && progress(done, total); });
}

void Daemon::wait_until_unmounted() {
  const FileDescriptor mount_table = FileDescriptor::open(device::kMountTablePath, O_RDONLY);
  raid::Array* array = raid::as_array(*device_);
  while (true) {
    try_to_follow_kernel();
    if (array != nullptr) {
      array->member_set().drop_detached();
    }
    std::array events{pollfd{.fd = session_->unmounted_event(), .events = POLLIN},
                      pollfd{.fd = stop_signal_, .events = POLLIN},
                      pollfd{.fd = mount_table.get(), .events = POLLPRI}};
    poll(events.data(), events.size(), array != nullptr ? kMemberCheckMilliseconds : -1);
    if (events[0].revents != 0) {
      return;
    }
    if (events[1].revents != 0) {
      log(Severity::kInfo, "{}: unmounting on a signal", name_);
      unmount_self(kGraceTime);
      return;
    }
  }
}

// Requests are served meanwhile, so the kernel can hand over all that it holds. The last umount
// waits for the volume to be closed, so it needs a thread of its own.
void Daemon::unmount_self(Duration grace) {
  unmounter_ =
      std::async(std::launch::async, device::unmount_everywhere, mount_.device_number, grace);
  while (session_->is_connected() &&
         unmounter_.wait_for(std::chrono::milliseconds(5)) != std::future_status::ready) {
  }
}

void Daemon::set_read_only(bool read_only) {
  if (!read_only) {
    device_->allow_writing();
    if (device_->journal_device()) {
      device_->journal_device()->allow_writing();
    }
  }
  volume_->set_read_only(read_only);
  set_repairing(*device_, !read_only);
  read_only_ = read_only;
  if (!read_only) {
    catch_up_in_background();
  }
}

bool Daemon::follow_kernel() {
  const std::lock_guard lock(remount_mutex_);
  const std::vector<device::MountEntry> table = device::read_mount_table();
  const auto entry =
      std::ranges::find(table, mount_.device_number, &device::MountEntry::device_number);
  if (entry != table.end() && entry->is_tracklfs() && entry->read_only != read_only_) {
    set_read_only(entry->read_only);
    log(Severity::kInfo, "{}: remounted {}", name_, read_only_ ? "read-only" : "for writing");
  }
  return !read_only_;
}

bool Daemon::try_to_follow_kernel() {
  try {
    return follow_kernel();
  } catch (const Error&) {
    return false;  // mount.lfs reports it to whoever asked for the remount
  }
}

void Daemon::shut_down() {
  closing_ = true;
  device::announce_closing();
  if (control_) {
    control_->stop();
  }
  if (session_) {
    session_->stop();
  }
  if (catching_up_.valid()) {
    catching_up_.wait();
  }
  housekeeper_->stop();
  for (std::thread& thread : housekeepers_) {
    thread.join();
  }

  std::optional<Error> failure;
  try {
    volume_->close();
  } catch (const Error& error) {
    failure.emplace(error.code(),
                    fmt::format("{}: not closed cleanly, so what was not synced may be lost: {}",
                                name_, error.what()));
  }
  housekeeper_.reset();
  volume_.reset();
  device_.reset();
  session_.reset();
  if (control_) {
    control_->announce_closed(failure);
  }
  if (failure) {
    throw Error(*failure);
  }
}

}  // namespace tracklfs::daemon
