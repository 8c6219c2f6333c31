#pragma once

#include <functional>
#include <future>
#include <list>
#include <mutex>

namespace tracklfs::fuse {

// Work that may wait for other requests, and so must not keep a receiver's thread, buffer or turn
// from them. Each has a thread of its own, since one may wait for another. Safe from any thread.
class Errands {
 public:
  // False if no thread can be had.
  bool try_start(const std::function<void()>& work);
  void wait_for_all();

 private:
  std::mutex mutex_;
  std::list<std::future<void>> started_;
};

}  // namespace tracklfs::fuse
