#include "fuse/operations/request.hpp"

#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <thread>

#include "base/log.hpp"
#include "fuse/nfs_server.hpp"
#include "fuse/operations/kernel_cache.hpp"

namespace tracklfs::fuse {
namespace {

// Nothing but the kernel's own requests changes what it has cached.
constexpr double kCacheSeconds = 365.0 * 24 * 3600;

// Programs size their buffers by this, and each buffer is a round trip.
constexpr blksize_t kPreferredTransferBytes = 64 * kKiB;

constexpr unsigned kMaxSpaceRetries = 8;

timespec to_timespec(Timestamp time) {
  return {.tv_sec = time.seconds, .tv_nsec = time.nanoseconds};
}

statx_timestamp to_statx_time(Timestamp time) {
  return {.tv_sec = time.seconds, .tv_nsec = time.nanoseconds};
}

// A thread that this process cannot see has no rights, nor has one that acts for NFS clients.
Caller owner_of_thread(pid_t thread) {
  struct stat folder{};
  if (stat(fmt::format("/proc/{}", thread).c_str(), &folder) != 0 || is_nfs_server(thread)) {
    return {.uid = kUnnamedCaller, .gid = kUnnamedCaller};
  }
  return {.uid = folder.st_uid, .gid = folder.st_gid};
}

int code_of_current_exception() {
  try {
    throw;
  } catch (const Error& error) {
    // The kernel takes ENOSYS to mean that the operation need never be sent again.
    return error.code() > 0 && error.code() != ENOSYS ? error.code() : EIO;
  } catch (const std::bad_alloc&) {
    return ENOMEM;
  } catch (const std::exception& error) {
    log(Severity::kError, "a request failed: {}", error.what());
    return EIO;
  }
}

}  // namespace

RequestExtras& current_extras() {
  thread_local RequestExtras extras;
  return extras;
}

struct stat Request::attributes_for(const lfs::Stat& stat) const {
  // Archivers take a file without blocks for one hole, and do not look for data in it. But once the
  // kernel has read a page, a mapping may have changed that.
  const bool may_hold_data = stat.blocks == 0 && stat.size > 0 && inodes().was_read(stat.inode);
  const uint64_t sectors = may_hold_data ? kSectorsPerBlock : stat.sectors;

  struct stat attributes{};
  attributes.st_ino = stat.inode.value;
  attributes.st_mode = stat.mode;
  attributes.st_nlink = stat.links;
  attributes.st_uid = stat.uid;
  attributes.st_gid = stat.gid;
  attributes.st_rdev = stat.device;
  attributes.st_size = static_cast<off_t>(stat.size);
  attributes.st_blksize = kPreferredTransferBytes;
  attributes.st_blocks = static_cast<blkcnt_t>(sectors);
  attributes.st_atim = to_timespec(stat.atime);
  attributes.st_mtim = to_timespec(stat.mtime);
  attributes.st_ctim = to_timespec(stat.ctime);
  return attributes;
}

// Compressing a file's data lowers st_blocks, and the kernel would not notice.
double Request::seconds_valid(const lfs::Stat& stat) const {
  const bool shrinks =
      stat.may_shrink && stat.compression.or_else(backend_.volume.compression()).is_on();
  return shrinks ? 0 : kCacheSeconds;
}

fuse_entry_param Request::entry_for(const lfs::Stat& stat) const {
  return {.ino = stat.inode.value,
          .generation = stat.incarnation,
          .attr = attributes_for(stat),
          .attr_timeout = seconds_valid(stat),
          .entry_timeout = kCacheSeconds};
}

Caller Request::caller() const {
  const fuse_ctx* context = fuse_req_ctx(handle_);
  if (context->uid == kUnnamedCaller) {
    return owner_of_thread(context->pid);
  }
  return {.uid = context->uid, .gid = context->gid, .umask = context->umask};
}

bool Request::caller_is_in_group(uint32_t gid) const {
  if (const Caller who = caller(); who.is_root() || who.gid == gid) {
    return true;
  }
  std::vector<gid_t> groups(NGROUPS_MAX);
  groups.resize(std::max(fuse_req_getgroups(handle_, NGROUPS_MAX, groups.data()), 0));
  return std::ranges::find(groups, gid) != groups.end();
}

void Request::require_administrator() const {
  if (const Caller who = caller(); !who.is_root() && who.uid != getuid()) {
    fail(EPERM);
  }
}

// Only mklfs and an upgrade turn birth times on, and release 0.1.0 has none.
void Request::require_right_to_use(uint64_t feature) const {
  const lfs::Superblock& super = backend_.volume.superblock();
  if (!super.notes_birth_times() && (super.incompatible_features & feature) == 0) {
    require_administrator();
  }
}

std::vector<lfs::Xattr> Request::xattrs_of(const lfs::Stat& stat) const {
  return stat.has_xattrs ? inodes().xattrs(stat.inode) : std::vector<lfs::Xattr>();
}

void Request::drop_privileges(InodeNumber inode, bool clear_set_id) const {
  const lfs::Stat stat = inodes().stat(inode);
  lfs::InodeChange change{.like_a_write = true};
  drop_capabilities(xattrs_of(stat), change);
  if (clear_set_id) {
    const uint32_t kept = without_set_id(stat.mode, [&] { return caller_is_in_group(stat.gid); });
    if (kept != (stat.mode & ALLPERMS)) {
      change.permissions = kept;
    }
  }
  if (change.permissions || !change.xattrs.empty()) {
    inodes().change(inode, change);
    drop_attributes(backend_, inode);  // the reply carries no mode
  }
}

bool Request::is_for_nfs() const {
  return backend_.sync_nfs && is_nfs_server(fuse_req_ctx(handle_)->pid);
}

void Request::commit_names_if_promised(InodeNumber directory) const {
  if (backend_.sync_directories || is_for_nfs()) {
    backend_.volume.syncer().sync_file(directory);
  }
}

void Request::commit_inode_if_promised(InodeNumber inode) const {
  if (backend_.sync_attributes || is_for_nfs()) {
    backend_.volume.syncer().sync_file(inode);
  }
}

bool Request::reply_bytes(std::string_view bytes) const {
  return fuse_reply_buf(handle_, bytes.data(), bytes.size()) == 0;
}

void Request::reply_attributes(const lfs::Stat& stat) const {
  const struct stat attributes = attributes_for(stat);
  fuse_reply_attr(handle_, &attributes, seconds_valid(stat));
}

void Request::reply_statx(const lfs::Stat& stat) const {
  const struct stat basic = attributes_for(stat);
  StatxReply reply{.valid_seconds = static_cast<uint64_t>(seconds_valid(stat))};
  struct statx& attributes = reply.attributes;
  attributes.stx_mask = STATX_BASIC_STATS | (stat.btime ? STATX_BTIME : 0);
  attributes.stx_ino = basic.st_ino;
  attributes.stx_mode = static_cast<uint16_t>(stat.mode);
  attributes.stx_nlink = stat.links;
  attributes.stx_uid = stat.uid;
  attributes.stx_gid = stat.gid;
  attributes.stx_rdev_major = major(basic.st_rdev);
  attributes.stx_rdev_minor = minor(basic.st_rdev);
  attributes.stx_size = stat.size;
  attributes.stx_blksize = kPreferredTransferBytes;
  attributes.stx_blocks = basic.st_blocks;
  attributes.stx_atime = to_statx_time(stat.atime);
  attributes.stx_mtime = to_statx_time(stat.mtime);
  attributes.stx_ctime = to_statx_time(stat.ctime);
  attributes.stx_btime = to_statx_time(stat.btime.value_or(Timestamp{}));
  reply_bytes(as_text(std::as_bytes(std::span(&reply, 1))));
}

void Request::reply_absent() const {
  const fuse_entry_param entry{.entry_timeout = kCacheSeconds};
  fuse_reply_entry(handle_, &entry);
}

void Request::reply_entry(const lfs::Stat& stat) const {
  const fuse_entry_param entry = entry_for(stat);
  if (fuse_reply_entry(handle_, &entry) != 0) {
    inodes().forget(stat.inode, 1);
  }
}

void Request::reply_opened(const lfs::Stat& stat, const fuse_file_info& file) const {
  const fuse_entry_param entry = entry_for(stat);
  if (fuse_reply_create(handle_, &entry, &file) != 0) {
    inodes().forget(stat.inode, 1);
  }
}

int Request::lasting_error() {
  const int code = code_of_current_exception();
  const bool again = (code == ENOSPC && wait_for_space()) ||
                     (code == EROFS && retries_ == 0 && backend_.catch_up_with_remount());
  ++retries_;
  return again ? 0 : code;
}

// A deleted file's space comes back with the kernel's forget. That may be on its way, or held up
// by read-ahead, or may have been served since the operation failed.
bool Request::wait_for_space() {
  if (retries_ >= kMaxSpaceRetries || !inodes().has_orphans()) {
    return retries_ == 0;
  }
  std::this_thread::sleep_for(std::chrono::microseconds(100 << retries_));
  await_forgets(backend_);
  return true;
}

}  // namespace tracklfs::fuse
