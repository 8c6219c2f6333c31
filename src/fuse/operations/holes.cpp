// SEEK_DATA and SEEK_HOLE. The kernel asks without writing back what mappings have changed, and cp
// and tar leave out whatever is called a hole. So a hole's pages are fetched before it is reported.
#include <unistd.h>

#include "fuse/operations/kernel_cache.hpp"

namespace tracklfs::fuse {
namespace {

std::optional<uint64_t> true_start_of_data(const Request& request, InodeNumber inode,
                                           uint64_t offset) {
  const std::optional<uint64_t> data = request.files().seek_data(inode, offset);
  if (data == offset ||
      !drop_pages(request.backend(), inode, offset, data.value_or(offset) - offset)) {
    return offset;  // to call a hole data is always allowed
  }
  return request.files().seek_data(inode, offset);
}

uint64_t true_start_of_hole(const Request& request, InodeNumber inode, uint64_t offset,
                            uint64_t size) {
  uint64_t hole = request.files().seek_hole(inode, offset).value_or(size);
  while (hole < size && true_start_of_data(request, inode, hole) == hole) {
    const uint64_t next = request.files().seek_hole(inode, hole).value_or(size);
    hole = next > hole ? next : size;
  }
  return hole;
}

void on_lseek(Request& request, fuse_ino_t inode, off_t signed_offset, int whence,
              fuse_file_info* /*file*/) {
  const auto offset = static_cast<uint64_t>(signed_offset);
  const uint64_t size = request.inodes().stat({inode}).size;
  std::optional<uint64_t> found;
  if (offset < size) {
    found = whence == SEEK_DATA ? true_start_of_data(request, {inode}, offset)
                                : true_start_of_hole(request, {inode}, offset, size);
  }
  if (found) {
    fuse_reply_lseek(request.handle(), static_cast<off_t>(*found));
  } else {
    request.reply_error(ENXIO);
  }
}

}  // namespace

void add_hole_operations(fuse_lowlevel_ops& operations) {
  operations.lseek = guarded<on_lseek>;
}

}  // namespace tracklfs::fuse
