// The contents of files. Locks are left to the kernel.
#include <fcntl.h>
#include <unistd.h>

#include "base/aligned_buffer.hpp"
#include "fuse/operations/request.hpp"

namespace lfs {
namespace {

// A longer copy returns short, since the caller cannot be interrupted meanwhile.
constexpr size_t kMaxCopyBytes = 128 * kMiB;

// No state is kept for an open file. Told so once, the kernel sends no more opens or releases,
// and keeps its cache from one open to the next.
void on_open(Request& request, fuse_ino_t /*inode*/, fuse_file_info* file) {
  if (request.backend().reread_on_open) {
    fuse_reply_open(request.handle(), file);
  } else {
    request.reply_error(ENOSYS);
  }
}

void on_read(Request& request, fuse_ino_t inode, size_t size, off_t offset,
             fuse_file_info* /*file*/) {
  AlignedBuffer memory(size);
  const MutableBytes buffer = memory.bytes();
  request.reply_bytes(as_text(buffer.first(request.files().read({inode}, offset, buffer))));
}

void drop_privileges(const Request& request, InodeNumber inode, bool clear_set_id) {
  const Stat stat = request.inodes().stat(inode);
  InodeChange change;
  drop_capabilities(request.xattrs_of(stat), change);
  if (clear_set_id) {
    const uint32_t kept =
        without_set_id(stat.mode, [&] { return request.caller_is_in_group(stat.gid); });
    if (kept != (stat.mode & ALLPERMS)) {
      change.permissions = kept;
    }
  }
  if (change.permissions || !change.xattrs.empty()) {
    request.inodes().change(inode, change);
    // The reply carries no mode. With a negative offset the kernel drops only the attributes,
    // which takes no lock that a request could hold.
    fuse_lowlevel_notify_inval_inode(request.backend().session, inode.value, -1, 0);
  }
}

// O_SYNC needs nothing here: the kernel follows the write with an fsync.
void on_write(Request& request, fuse_ino_t inode, const char* data, size_t size, off_t offset,
              fuse_file_info* file) {
  if (file->writepage == 0) {
    drop_privileges(request, {inode}, current_extras().clear_set_id);
  }
  const size_t written = request.files().write({inode}, offset, text_bytes({data, size}));
  if (file->writepage != 0 && written < size) {
    fail(ENOSPC);  // the kernel would take a short write of mapped pages for a whole one
  }
  fuse_reply_write(request.handle(), written);
}

void on_fallocate(Request& request, fuse_ino_t inode, int mode, off_t offset, off_t length,
                  fuse_file_info* /*file*/) {
  drop_privileges(request, {inode}, !request.caller().is_root());
  const bool keep_size = (mode & FALLOC_FL_KEEP_SIZE) != 0;
  switch (mode & ~FALLOC_FL_KEEP_SIZE) {
    case 0:
      request.files().reserve({inode}, offset, length, keep_size);
      break;
    case FALLOC_FL_PUNCH_HOLE:
      request.files().punch_hole({inode}, offset, length);
      break;
    case FALLOC_FL_ZERO_RANGE:
      request.files().zero_range({inode}, offset, length, keep_size);
      break;
    default:
      fail(EOPNOTSUPP);
  }
  request.reply_done();
}

void on_copy_file_range(Request& request, fuse_ino_t from, off_t from_offset,
                        fuse_file_info* /*from_file*/, fuse_ino_t to, off_t to_offset,
                        fuse_file_info* /*to_file*/, size_t length, int /*flags*/) {
  drop_privileges(request, {to}, !request.caller().is_root());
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
  operations.opendir = guarded<on_open>;
  operations.read = guarded<on_read>;
  operations.write = guarded<on_write>;
  operations.fallocate = guarded<on_fallocate>;
  operations.copy_file_range = guarded<on_copy_file_range>;
}

}  // namespace lfs
