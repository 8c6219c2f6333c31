#include "device/device_lock.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <mutex>
#include <set>
#include <thread>

#include "base/error.hpp"
#include "base/log.hpp"
#include "device/loop_device.hpp"
#include "device/mountinfo.hpp"
#include "device/sysfs_disk.hpp"

namespace tracklfs::device {
namespace {

constexpr uint64_t kWholeFile = uint64_t{1} << 61;
// Only a file that is open for writing can be locked exclusively. So a reader reserves its range by
// locking it again, moved up by this much, where everyone looks first.
constexpr uint64_t kReservedShift = kWholeFile;
// A holder that is closing also locks its range moved up by this much.
constexpr uint64_t kClosingShift = uint64_t{1} << 62;
constexpr Duration kClosingTimeout = std::chrono::minutes(10);
constexpr Duration kLockRetryInterval = std::chrono::milliseconds(10);

std::mutex held_locks_mutex;
std::set<const DeviceLock*> held_locks;

struct flock byte_range(short type, uint64_t offset, uint64_t length) {
  struct flock range{};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  range.l_start = static_cast<off_t>(offset);
  range.l_len = static_cast<off_t>(length);
  return range;
}

bool lock_range(const FileDescriptor& file, bool shared, uint64_t offset, uint64_t length) {
  struct flock range = byte_range(shared ? F_RDLCK : F_WRLCK, offset, length);
  return fcntl(file.get(), F_OFD_SETLK, &range) == 0;
}

void unlock_range(const FileDescriptor& file, uint64_t offset, uint64_t length) {
  struct flock range = byte_range(F_UNLCK, offset, length);
  fcntl(file.get(), F_OFD_SETLK, &range);
}

bool locked_by_another(const FileDescriptor& file, uint64_t offset, uint64_t length) {
  struct flock range = byte_range(F_WRLCK, offset, length);
  return fcntl(file.get(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

struct stat status_of(const FileDescriptor& file) {
  struct stat status{};
  fstat(file.get(), &status);
  return status;
}

bool is_same_storage(const std::string& path, const struct stat& status) {
  struct stat other{};
  if (stat(path.c_str(), &other) != 0) {
    return false;
  }
  if (S_ISBLK(status.st_mode)) {
    return S_ISBLK(other.st_mode) && other.st_rdev == status.st_rdev;
  }
  return other.st_dev == status.st_dev && other.st_ino == status.st_ino;
}

bool appears_in_mount_table(const SysfsDisk& disk) {
  try {
    return std::ranges::any_of(read_mount_table(), [&](const MountEntry& mount) {
      return mount.device_number == device_number_text(disk.number()) ||
             mount.source == disk.node();
    });
  } catch (const Error&) {
    return false;  // as in a chroot without /proc
  }
}

// Mounts, swap, md and device-mapper all claim a device exclusively. Someone who may not open the
// device can only see mounts.
bool claimed_by_kernel(const SysfsDisk& disk, const std::string& node) {
  if (FileDescriptor::try_open(node, O_RDONLY | O_EXCL)) {
    return false;
  }
  return errno == EBUSY || appears_in_mount_table(disk);
}

// A loop device that shows some of these bytes of a file and is claimed. Empty if there is none.
// `own` is left out, since a claim on another of its partitions does not matter. So are anchors:
// a live daemon holds a lock, and a dead one's anchor lasts until its last file is closed.
std::string claimed_loop(const struct stat& file, uint64_t offset, uint64_t length,
                         const std::string& own) {
  for (const SysfsDisk& loop : SysfsDisk::loops()) {
    const std::optional<LoopBacking> backing = loop.backing();
    const bool overlaps =
        backing && backing->offset < offset + length && offset < backing->offset + backing->length;
    if (overlaps && is_same_storage(backing->path, file) && loop.node() != own &&
        !is_anchor_loop(loop.node()) && claimed_by_kernel(loop, loop.node())) {
      return loop.node();
    }
  }
  return "";
}

}  // namespace

DeviceLock::DeviceLock(const std::string& name, const FileDescriptor& device, bool read_only,
                       Duration timeout) {
  FileDescriptor duplicate(fcntl(device.get(), F_DUPFD_CLOEXEC, 0));
  if (!duplicate) {
    fail_errno("{}: cannot lock", name);
  }
  claims_.push_back({std::move(duplicate), 0, kWholeFile, read_only});
  add_backing_files(read_only);

  const TimePoint start = system_clock().now();
  TimePoint deadline = start + timeout;
  bool explained = false;
  for (Obstacle obstacle = try_to_acquire(name); !obstacle.description.empty();
       obstacle = try_to_acquire(name)) {
    const TimePoint now = system_clock().now();
    if (obstacle.closing && now < start + kClosingTimeout) {
      deadline = now + timeout + kLockRetryInterval;
    }
    if (now >= deadline) {
      fail(EBUSY, "{}: in use: {}", name, obstacle.description);
    }
    if (obstacle.closing && now > start + timeout && !std::exchange(explained, true)) {
      log(Severity::kInfo, "{}: waiting for its unmount to finish", name);
    }
    std::this_thread::sleep_for(kLockRetryInterval);
  }
  const std::lock_guard lock(held_locks_mutex);
  held_locks.insert(this);
}

DeviceLock::~DeviceLock() {
  const std::lock_guard lock(held_locks_mutex);
  held_locks.erase(this);
}

void DeviceLock::reserve() {
  for (const Claim& claim : claims_) {
    lock_range(claim.file, true, kReservedShift + claim.offset, claim.length);
  }
}

// Each lock passes to a file that is open for writing while it is shared, so there is no gap.
void DeviceLock::make_exclusive(const std::string& name) {
  const std::lock_guard lock(held_locks_mutex);
  for (Claim& claim : claims_) {
    FileDescriptor writable = claim.file.try_reopen(O_RDWR);
    if (!writable || !claim.shared) {
      continue;  // beneath a loop device, a shared lock will do
    }
    if (!lock_range(writable, true, claim.offset, claim.length)) {
      fail_errno("{}: cannot lock it against other users", name);
    }
    unlock_range(claim.file, claim.offset, claim.length);
    if (!lock_range(writable, false, claim.offset, claim.length)) {
      lock_range(claim.file, true, claim.offset, claim.length);
      fail(EBUSY, "{}: in use: another program is reading it; let that finish", name);
    }
    unlock_range(claim.file, kReservedShift + claim.offset, claim.length);
    claim.file = std::move(writable);
    claim.shared = false;
  }
}

void DeviceLock::add_backing_files(bool read_only) {
  for (struct stat status = status_of(claims_.back().file); S_ISBLK(status.st_mode);
       status = status_of(claims_.back().file)) {
    const std::optional<LoopBacking> backing = SysfsDisk(status.st_rdev).backing();
    if (!backing) {
      return;
    }
    // Without the right to write the file, a shared lock still keeps its writers out.
    Claim claim{read_only ? FileDescriptor() : FileDescriptor::try_open(backing->path, O_RDWR),
                backing->offset + claims_.back().offset,
                std::min(backing->length, claims_.back().length)};
    if (!claim.file) {
      claim.file = FileDescriptor::try_open(backing->path, O_RDONLY);
      claim.shared = true;
    }
    if (!claim.file) {
      return;
    }
    claims_.push_back(std::move(claim));
  }
}

DeviceLock::Obstacle DeviceLock::try_to_acquire(const std::string& name) const {
  for (const Claim& claim : claims_) {
    const bool reserved =
        locked_by_another(claim.file, kReservedShift + claim.offset, claim.length);
    if (!reserved && lock_range(claim.file, claim.shared, claim.offset, claim.length)) {
      continue;
    }
    if (!reserved && errno != EAGAIN && errno != EACCES) {
      fail_errno("{}: cannot lock it against other users", name);
    }
    return {"it is mounted, or another program is working on it; unmount it or let that finish",
            locked_by_another(claim.file, kClosingShift + claim.offset, claim.length)};
  }

  std::string own_drive;
  for (const Claim& claim : claims_) {
    const struct stat status = status_of(claim.file);
    const std::string loop = claimed_loop(status, claim.offset, claim.length, own_drive);
    if (!loop.empty()) {
      return {fmt::format("it is mounted or claimed through {}; unmount that first", loop)};
    }
    if (S_ISBLK(status.st_mode)) {
      const SysfsDisk disk(status.st_rdev);
      if (claimed_by_kernel(disk, fmt::format("/proc/self/fd/{}", claim.file.get()))) {
        return {
            "it or a partition of it is mounted, has files open since an 'umount -l', or belongs "
            "to swap, md or device-mapper; release it first"};
      }
      own_drive = disk.drive_node();
    }
  }
  return {};
}

void announce_closing() {
  const std::lock_guard lock(held_locks_mutex);
  for (const DeviceLock* held : held_locks) {
    for (const DeviceLock::Claim& claim : held->claims_) {
      lock_range(claim.file, true, kClosingShift + claim.offset, claim.length);
    }
  }
}

}  // namespace tracklfs::device
