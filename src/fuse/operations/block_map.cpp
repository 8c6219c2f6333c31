// FIBMAP, with which filefrag counts extents. Blocks move, so the answers are only for looking at.
#include <unistd.h>

#include <string>

#include "fuse/operations/request.hpp"

namespace tracklfs::fuse {
namespace {

// The kernel maps a swap file or an md bitmap in the same way, and then writes to those places
// behind the daemon's back. It gives up if the file's first block is a hole.
bool kernel_would_write_in_place(const Request& request, InodeNumber inode) {
  using namespace std::literals;
  std::string page(getpagesize(), '\0');
  request.files().read(inode, 0, std::as_writable_bytes(std::span(page)));
  return page.ends_with("SWAPSPACE2") ||
         (page.starts_with("bitm") && page.substr(5, 3) == "\0\0\0"sv);  // and a version
}

// Zero for a hole. Data without a place of its own (unwritten, reserved, or in the inode) is shown
// just beyond the end of the device.
uint64_t place_of_block(const Request& request, InodeNumber inode, BlockIndex index) {
  const std::vector<lfs::MappedBlock> next = request.files().map(inode, index, 1);
  const bool is_mapped = !next.empty() && next[0].index == index;
  if (is_mapped && next[0].extent.sectors > 0) {
    return next[0].extent.start.value / kSectorsPerBlock;
  }
  if (is_mapped || (index.value == 0 && request.files().is_inline(inode))) {
    return divide_up(request.backend().volume.device().info().size_bytes, kBlockBytes) +
           index.value;
  }
  return 0;
}

void on_bmap(Request& request, fuse_ino_t inode, size_t /*block_bytes*/, uint64_t index) {
  const bool hidden = index == 0 && kernel_would_write_in_place(request, {inode});
  fuse_reply_bmap(request.handle(), hidden ? 0 : place_of_block(request, {inode}, {index}));
}

}  // namespace

void add_block_map_operations(fuse_lowlevel_ops& operations) {
  operations.bmap = guarded<on_bmap>;
}

}  // namespace tracklfs::fuse
