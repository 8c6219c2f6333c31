#include "fuse/operations/kernel_cache.hpp"

#include <condition_variable>
#include <thread>

namespace lfs {
namespace {

// Each of them waits for requests that other threads must be left to serve.
constexpr unsigned kMostDroppingThreads = 8;
// Waiting threads may be all that there are, so in the end they give up.
constexpr Duration kLongestWaitForOthers = std::chrono::seconds(2);
constexpr size_t kMostAwaitedOrphans = 4096;

}  // namespace

bool drop_pages(const Backend& backend, InodeNumber inode, uint64_t offset, uint64_t length) {
  static std::mutex mutex;
  static std::condition_variable turn;
  static unsigned dropping = 0;

  std::unique_lock lock(mutex);
  if (!turn.wait_for(lock, kLongestWaitForOthers, [] { return dropping < kMostDroppingThreads; })) {
    return false;
  }
  ++dropping;
  lock.unlock();
  const int result = fuse_lowlevel_notify_inval_inode(
      backend.session, inode.value, static_cast<off_t>(offset), static_cast<off_t>(length));
  lock.lock();
  --dropping;
  turn.notify_one();
  return result == 0;
}

bool drop_attributes(const Backend& backend, InodeNumber inode) {
  return fuse_lowlevel_notify_inval_inode(backend.session, inode.value, -1, 0) != -ENOENT;
}

void await_forgets(const Backend& backend) {
  Inodes& inodes = backend.volume.inodes();
  const TimePoint deadline = backend.clock.now() + kLongestWaitForOthers;
  std::vector<InodeNumber> orphans;
  try {
    orphans = inodes.orphans(kMostAwaitedOrphans);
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

}  // namespace lfs
