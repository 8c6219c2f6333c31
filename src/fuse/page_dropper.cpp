#include "fuse/page_dropper.hpp"

#include <chrono>

namespace tracklfs::fuse {
namespace {

constexpr unsigned kMaxDroppingThreads = 8;
// Waiting threads may be all that there are, so in the end they give up.
constexpr auto kMaxWaitToDrop = std::chrono::seconds(2);

}  // namespace

bool PageDropper::drop(fuse_session* session, InodeNumber inode, uint64_t offset, uint64_t length) {
  std::unique_lock lock(mutex_);
  const auto has_turn = [this] { return dropping_ < kMaxDroppingThreads; };
  if (!changed_.wait_for(lock, kMaxWaitToDrop, has_turn) || stopped_) {
    return false;
  }
  ++dropping_;
  lock.unlock();
  const int result = fuse_lowlevel_notify_inval_inode(
      session, inode.value, static_cast<off_t>(offset), static_cast<off_t>(length));
  lock.lock();
  --dropping_;
  changed_.notify_all();
  return result == 0;
}

void PageDropper::stop() {
  std::unique_lock lock(mutex_);
  stopped_ = true;
  changed_.wait(lock, [this] { return dropping_ == 0; });
}

}  // namespace tracklfs::fuse
