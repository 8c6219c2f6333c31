// Finding, making and removing names.
#include <cstdio>

#include "fuse/operations/kernel_cache.hpp"

namespace tracklfs::fuse {
namespace {

lfs::NewInode new_inode_in(const Request& request, fuse_ino_t parent, mode_t mode) {
  const lfs::Stat directory = request.inodes().stat({parent});
  // Before Linux 6.0, the kernel lets anyone make a setgid program in a setgid directory.
  constexpr mode_t kSetgidProgram = S_ISGID | S_IXGRP;
  if ((mode & kSetgidProgram) == kSetgidProgram && (directory.mode & S_ISGID) != 0 &&
      !request.caller_is_in_group(directory.gid)) {
    mode &= ~S_ISGID;
  }
  return inherit_permissions(directory, request.xattrs_of(directory), request.caller(), mode);
}

void reply_new_name(const Request& request, fuse_ino_t directory, const lfs::Stat& stat) {
  try {
    request.commit_names_if_promised({directory});
  } catch (const Error&) {
    request.inodes().forget(stat.inode, 1);
    throw;
  }
  request.reply_entry(stat);
}

// Snapshots are taken without the kernel's knowledge.
bool may_appear_unseen(InodeNumber directory, std::string_view name) {
  return directory == lfs::kSnapshotsInode ||
         (directory == lfs::kRootInode && name == lfs::kSnapshotsName);
}

void on_lookup(Request& request, fuse_ino_t parent, const char* name) {
  if (const std::optional<lfs::Stat> stat = request.names().lookup({parent}, name)) {
    request.reply_entry(*stat);
  } else if (may_appear_unseen({parent}, name)) {
    request.reply_error(ENOENT);  // which the kernel does not remember
  } else {
    request.reply_absent();
  }
}

void on_mknod(Request& request, fuse_ino_t parent, const char* name, mode_t mode, dev_t device) {
  lfs::NewInode inode = new_inode_in(request, parent, mode);
  inode.device = static_cast<uint32_t>(device);
  reply_new_name(request, parent, request.names().create({parent}, name, inode));
}

void on_mkdir(Request& request, fuse_ino_t parent, const char* name, mode_t mode) {
  on_mknod(request, parent, name, S_IFDIR | mode, 0);
}

void on_symlink(Request& request, const char* target, fuse_ino_t parent, const char* name) {
  lfs::NewInode inode = new_inode_in(request, parent, S_IFLNK | ACCESSPERMS);
  inode.symlink_target = target;
  reply_new_name(request, parent, request.names().create({parent}, name, inode));
}

// Declined for named files: the kernel then uses mknod, which no release has to follow.
void on_create(Request& request, fuse_ino_t parent, const char* /*name*/, mode_t mode,
               fuse_file_info* file) {
  if (!current_extras().unnamed) {
    request.reply_error(ENOSYS);
    return;
  }
  file->keep_cache = 1;
  const lfs::NewInode inode = new_inode_in(request, parent, S_IFREG | mode);
  request.reply_opened(request.names().create_unnamed({parent}, inode), *file);
}

void on_link(Request& request, fuse_ino_t inode, fuse_ino_t parent, const char* name) {
  reply_new_name(request, parent, request.names().link({inode}, {parent}, name));
}

void on_unlink(Request& request, fuse_ino_t parent, const char* name) {
  request.names().unlink({parent}, name);
  request.commit_names_if_promised({parent});
  request.reply_done();
}

void on_rmdir(Request& request, fuse_ino_t parent, const char* name) {
  request.names().remove_directory({parent}, name);
  request.commit_names_if_promised({parent});
  request.reply_done();
}

lfs::RenameMode rename_mode_for(unsigned flags) {
  switch (flags & ~RENAME_WHITEOUT) {
    case 0:
      return lfs::RenameMode::kReplace;
    case RENAME_NOREPLACE:
      return lfs::RenameMode::kNoReplace;
    case RENAME_EXCHANGE:
      return lfs::RenameMode::kExchange;
    default:
      fail(EINVAL);
  }
}

// The kernel keeps a directory's listing, with its "..", until a name in it changes.
void drop_listing(const Request& request, fuse_ino_t parent, const char* name) {
  if (const std::optional<lfs::Stat> stat = request.names().lookup({parent}, name)) {
    request.inodes().forget(stat->inode, 1);
    if (S_ISDIR(stat->mode)) {
      drop_pages(request.backend(), stat->inode);
    }
  }
}

void on_rename(Request& request, fuse_ino_t from_parent, const char* from, fuse_ino_t to_parent,
               const char* to, unsigned flags) {
  std::optional<lfs::Whiteout> whiteout;
  if ((flags & RENAME_WHITEOUT) != 0) {
    request.require_right_to_use(lfs::kFeatureWhiteouts);
    const lfs::NewInode inode = new_inode_in(request, from_parent, S_IFCHR);
    whiteout = {inode.uid, inode.gid};
  }
  request.names().rename({from_parent}, from, {to_parent}, to, rename_mode_for(flags), whiteout);
  if (from_parent != to_parent) {
    drop_listing(request, to_parent, to);
    drop_listing(request, from_parent, from);  // after an exchange
  }
  request.commit_names_if_promised({to_parent});
  request.reply_done();
}

}  // namespace

void add_name_operations(fuse_lowlevel_ops& operations) {
  operations.lookup = guarded<on_lookup>;
  operations.mknod = guarded<on_mknod>;
  operations.mkdir = guarded<on_mkdir>;
  operations.symlink = guarded<on_symlink>;
  operations.create = guarded<on_create>;
  operations.link = guarded<on_link>;
  operations.unlink = guarded<on_unlink>;
  operations.rmdir = guarded<on_rmdir>;
  operations.rename = guarded<on_rename>;
}

}  // namespace tracklfs::fuse
