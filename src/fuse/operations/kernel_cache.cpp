#include "fuse/operations/kernel_cache.hpp"

#include <thread>

namespace tracklfs::fuse {
namespace {

// Waiting threads may be all that there are, so in the end they give up.
constexpr Duration kMaxWaitForOthers = std::chrono::seconds(2);
constexpr size_t kMaxAwaitedOrphans = 4096;

}  // namespace

bool drop_pages(const Backend& backend, InodeNumber inode, uint64_t offset, uint64_t length) {
  return backend.page_dropper->drop(backend.session, inode, offset, length);
}

bool drop_attributes(const Backend& backend, InodeNumber inode) {
  return fuse_lowlevel_notify_inval_inode(backend.session, inode.value, -1, 0) != -ENOENT;
}

void await_forgets(const Backend& backend) {
  lfs::Inodes& inodes = backend.volume.inodes();
  const TimePoint deadline = backend.clock.now() + kMaxWaitForOthers;
  std::vector<InodeNumber> orphans;
  try {
    orphans = inodes.orphans(kMaxAwaitedOrphans);
  } catch (const Error&) {
    return;  // their list is damaged, so none can be freed
  }
  for (const InodeNumber orphan : orphans) {
    while (inodes.is_referenced(orphan) && !drop_attributes(backend, orphan) &&
           backend.clock.now() < deadline) {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    inodes.free_if_unused(orphan);  // the thread that took the forget may not be that far yet
  }
}

}  // namespace tracklfs::fuse
