// The contents of files. Locks are left to the kernel.
#include <fcntl.h>
#include <unistd.h>

#include "base/aligned_buffer.hpp"
#include "fuse/operations/kernel_cache.hpp"

namespace tracklfs::fuse {
namespace {

// A longer copy returns short, since the caller cannot be interrupted meanwhile.
constexpr size_t kMaxCopyBytes = 128 * kMiB;

// No state is kept for an open file. Told so once, the kernel sends no more opens or releases,
// and keeps its cache from one open to the next.
void on_opendir(Request& request, fuse_ino_t /*inode*/, fuse_file_info* file) {
  if (request.backend().reread_on_open) {
    fuse_reply_open(request.handle(), file);
  } else {
    request.reply_error(ENOSYS);
  }
}

void require_openable_for_writing(const Request& request, InodeNumber inode, bool appending) {
  if (lfs::snapshot_of(inode) != 0) {
    fail(EROFS);
  }
  const uint8_t forbidding = appending ? lfs::kImmutable : lfs::kProtectingFlags;
  if (request.inodes().may_have_flags() && (request.inodes().stat(inode).flags & forbidding) != 0) {
    fail(EPERM);
  }
}

// Only here can a file be kept from being opened for writing, so with snapshots or flags the opens
// are worth their round trips. If the kernel has stopped sending them, the writes fail.
void on_open(Request& request, fuse_ino_t inode, fuse_file_info* file) {
  const Backend& backend = request.backend();
  if ((file->flags & O_ACCMODE) != O_RDONLY) {
    require_openable_for_writing(request, {inode}, (file->flags & O_APPEND) != 0);
  }
  if (backend.reread_on_open || backend.volume.has_snapshots() ||
      request.inodes().may_have_flags()) {
    file->keep_cache = backend.reread_on_open ? 0 : 1;
    fuse_reply_open(request.handle(), file);
  } else {
    request.reply_error(ENOSYS);
  }
}

void on_read(Request& request, fuse_ino_t inode, size_t size, off_t offset,
             fuse_file_info* /*file*/) {
  if (request.inodes().note_read({inode}) && request.inodes().stat({inode}).blocks == 0) {
    drop_attributes(request.backend(), {inode});  // from now on it claims a block
  }
  AlignedBuffer memory(size);
  const MutableBytes buffer = memory.bytes();
  request.reply_bytes(as_text(buffer.first(request.files().read({inode}, offset, buffer))));
}

void change_range(lfs::Files& files, InodeNumber inode, int mode, uint64_t offset,
                  uint64_t length) {
  const bool keep_size = (mode & FALLOC_FL_KEEP_SIZE) != 0;
  switch (mode & ~FALLOC_FL_KEEP_SIZE) {
    case 0:
      files.reserve(inode, offset, length, keep_size);
      break;
    case FALLOC_FL_PUNCH_HOLE:
      files.punch_hole(inode, offset, length);
      break;
    case FALLOC_FL_ZERO_RANGE:
      files.zero_range(inode, offset, length, keep_size);
      break;
    default:
      fail(EOPNOTSUPP);
  }
}

void on_fallocate(Request& request, fuse_ino_t inode, int mode, off_t offset, off_t length,
                  fuse_file_info* /*file*/) {
  request.drop_privileges({inode}, !request.caller().is_root());
  try {
    change_range(request.files(), {inode}, mode, offset, length);
  } catch (const Error&) {
    // A long range is a series of operations, but the kernel takes an error to mean no change.
    if ((mode & FALLOC_FL_ZERO_RANGE) != 0) {
      drop_pages(request.backend(), {inode}, offset, length);
    } else {
      drop_attributes(request.backend(), {inode});
    }
    throw;
  }
  request.commit_inode_if_promised({inode});
  request.reply_done();
}

void on_copy_file_range(Request& request, fuse_ino_t from, off_t from_offset,
                        fuse_file_info* /*from_file*/, fuse_ino_t to, off_t to_offset,
                        fuse_file_info* /*to_file*/, size_t length, int /*flags*/) {
  request.drop_privileges({to}, !request.caller().is_root());
  length = std::min(length, kMaxCopyBytes);
  size_t copied = 0;
  try {
    for (size_t step = kMaxTransferBytes; step == kMaxTransferBytes && copied < length;
         copied += step) {
      AlignedBuffer memory(std::min(length - copied, kMaxTransferBytes));
      const MutableBytes buffer = memory.bytes();
      step = request.files().read({from}, from_offset + copied, buffer);
      step = request.files().write({to}, to_offset + copied, buffer.first(step));
    }
  } catch (const Error&) {
    // After some progress, it is the caller's next attempt that meets the error.
    if (copied == 0) {
      throw;
    }
  }
  fuse_reply_write(request.handle(), copied);
}

}  // namespace

void add_file_operations(fuse_lowlevel_ops& operations) {
  operations.open = guarded<on_open>;
  operations.opendir = guarded<on_opendir>;
  operations.read = guarded<on_read>;
  add_write_operations(operations);
  operations.fallocate = guarded<on_fallocate>;
  operations.copy_file_range = guarded<on_copy_file_range>;
}

}  // namespace tracklfs::fuse
