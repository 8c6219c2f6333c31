// Makes sync(2) wait for a commit where the kernel does not pass it on to a FUSE daemon.
//
// sync does write every dirty inode and wait for that, and on a FUSE mount with a writeback cache
// this is a SETATTR request. So the trap is a second mount, attached nowhere, whose one file is
// kept dirty. syncfs(2) concerns one mount alone, and is not caught.
#pragma once

#include <fuse_lowlevel.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>
#include <thread>

#include "base/file_descriptor.hpp"

namespace tracklfs::fuse {

class SyncTrap {
 public:
  // Needs root. Throws unless a trial shows that the trap works. `commit` is called from the
  // trap's threads, also when the kernel writes back old inodes of its own accord.
  explicit SyncTrap(std::function<void()> commit);
  ~SyncTrap();

  // A sync that begins after this has returned waits for a commit that begins after it was called.
  // Safe from any thread. It costs two loads, but for the first call after each commit.
  void arm();
  // When it returns, no commit is running, and none will. From then on arm() does nothing.
  void stop();

 private:
  static fuse_lowlevel_ops operations();
  void serve();
  void hold_file(int mount, std::promise<void> working);
  void dirty_on_demand(const FileDescriptor& file);
  void give_up();

  const std::function<void()> commit_;
  std::unique_ptr<fuse_session, void (*)(fuse_session*)> session_;

  // Each SETATTR begins a round. The trap is armed once the file has been dirtied in this round.
  std::atomic<uint64_t> round_ = 1;
  std::atomic<uint64_t> armed_round_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  uint64_t wanted_round_ = 0;
  bool stopping_ = false;

  std::array<std::jthread, 2> servers_;  // one is free while the other commits
  std::jthread holder_;
};

}  // namespace tracklfs::fuse
