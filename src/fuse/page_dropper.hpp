#pragma once

#include <fuse_lowlevel.h>

#include <condition_variable>
#include <mutex>

#include "base/units.hpp"

namespace tracklfs::fuse {

// Asks the kernel to drop pages. That may wait for requests, and cannot be interrupted, so threads
// must be left to serve them for as long as it lasts. Safe from any thread.
class PageDropper {
 public:
  // As drop_pages() says.
  bool drop(fuse_session* session, InodeNumber inode, uint64_t offset, uint64_t length);
  // Call it while requests are still served. Waits for the drops that have begun, and fails others.
  void stop();

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  unsigned dropping_ = 0;
  bool stopped_ = false;
};

}  // namespace tracklfs::fuse
