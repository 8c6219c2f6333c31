// An inode's attributes and lifetime.
#include "fuse/operations/kernel_cache.hpp"

namespace tracklfs::fuse {
namespace {

void on_forget(Request& request, fuse_ino_t inode, uint64_t count) {
  request.inodes().forget({inode}, count);
  fuse_reply_none(request.handle());
}

void on_forget_multi(Request& request, size_t count, fuse_forget_data* forgets) {
  for (const fuse_forget_data& forget : std::span(forgets, count)) {
    request.inodes().forget({forget.ino}, forget.nlookup);
  }
  fuse_reply_none(request.handle());
}

void on_getattr(Request& request, fuse_ino_t inode, fuse_file_info* /*file*/) {
  const lfs::Stat stat = request.inodes().stat({inode});
  current_extras().statx ? request.reply_statx(stat) : request.reply_attributes(stat);
}

void on_readlink(Request& request, fuse_ino_t inode) {
  fuse_reply_readlink(request.handle(), request.inodes().read_link({inode}).c_str());
}

Timestamp to_timestamp(const timespec& time) {
  return {.seconds = time.tv_sec, .nanoseconds = static_cast<uint32_t>(time.tv_nsec)};
}

lfs::InodeChange requested_change(const struct stat& wanted, int fields, Timestamp now) {
  const auto has = [fields](int field) { return (fields & field) != 0; };
  lfs::InodeChange change;
  if (has(FUSE_SET_ATTR_MODE)) {
    change.permissions = wanted.st_mode & ALLPERMS;
  }
  if (has(FUSE_SET_ATTR_UID)) {
    change.uid = wanted.st_uid;
  }
  if (has(FUSE_SET_ATTR_GID)) {
    change.gid = wanted.st_gid;
  }
  if (has(FUSE_SET_ATTR_SIZE)) {
    change.size = wanted.st_size;
    change.mtime = now;  // even if the size stays, as O_TRUNC of an empty file requires
  }
  if (has(FUSE_SET_ATTR_ATIME)) {
    change.atime = has(FUSE_SET_ATTR_ATIME_NOW) ? now : to_timestamp(wanted.st_atim);
  }
  if (has(FUSE_SET_ATTR_MTIME)) {
    change.mtime = has(FUSE_SET_ATTR_MTIME_NOW) ? now : to_timestamp(wanted.st_mtim);
  }
  change.like_a_write = !change.permissions && !change.uid && !change.gid && !change.size &&
                        has(FUSE_SET_ATTR_ATIME) == has(FUSE_SET_ATTR_ATIME_NOW) &&
                        has(FUSE_SET_ATTR_MTIME) == has(FUSE_SET_ATTR_MTIME_NOW);
  return change;
}

// A request to change nothing comes from chown(-1, -1), and before a write to a privileged file.
// The kernel checks no right for it, so it counts only from those who could chmod the file.
bool asks_to_clear_set_id(const lfs::InodeChange& change, const Request& request,
                          const lfs::Stat& stat) {
  const bool changes_nothing = !change.permissions && !change.uid && !change.gid && !change.size &&
                               !change.atime && !change.mtime;
  return current_extras().clear_set_id ||
         (changes_nothing && (request.caller().is_root() || request.caller().uid == stat.uid));
}

// A store through a mapping moves the modification time when it is written back, so that must come
// before a time is set. It costs the kernel's copy of the file. cp, tar and rsync are spared that:
// they set the time of what they have just written, and never read.
void write_back_before_setting_time(const Request& request, InodeNumber inode) {
  if (request.inodes().was_read(inode) ||
      !request.backend().recent_writers->wrote_last(inode, request.thread_id())) {
    drop_pages(request.backend(), inode);
  }
}

void on_setattr(Request& request, fuse_ino_t inode, struct stat* wanted, int fields,
                fuse_file_info* /*file*/) {
  const lfs::Stat stat = request.inodes().stat({inode});
  constexpr int kDecisive = FUSE_SET_ATTR_MTIME | FUSE_SET_ATTR_MTIME_NOW | FUSE_SET_ATTR_SIZE;
  if (S_ISREG(stat.mode) && (fields & kDecisive) == FUSE_SET_ATTR_MTIME) {
    write_back_before_setting_time(request, {inode});
  }
  const std::vector<lfs::Xattr> xattrs = request.xattrs_of(stat);
  lfs::InodeChange change = requested_change(*wanted, fields, request.backend().clock.calendar());
  keep_acl_in_step(xattrs, change);
  if (!S_ISDIR(stat.mode)) {
    if (asks_to_clear_set_id(change, request, stat)) {
      change.permissions = without_set_id(change.permissions.value_or(stat.mode),
                                          [&] { return request.caller_is_in_group(stat.gid); });
    }
    if (change.uid || change.gid || change.size) {
      drop_capabilities(xattrs, change);
    }
  }
  const lfs::Stat changed = request.inodes().change({inode}, change);
  request.commit_inode_if_promised({inode});
  request.reply_attributes(changed);
}

}  // namespace

void add_inode_operations(fuse_lowlevel_ops& operations) {
  operations.forget = guarded<on_forget>;
  operations.forget_multi = guarded<on_forget_multi>;
  operations.getattr = guarded<on_getattr>;
  operations.setattr = guarded<on_setattr>;
  operations.readlink = guarded<on_readlink>;
}

}  // namespace tracklfs::fuse
