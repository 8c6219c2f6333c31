#include "fuse/sync_trap.hpp"

#include <linux/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>

#include "base/error.hpp"
#include "base/log.hpp"

namespace tracklfs::fuse {
namespace {

constexpr fuse_ino_t kTrapInode = 2;
constexpr double kTrapCacheSeconds = 365.0 * 24 * 3600;

struct stat trap_attributes(fuse_ino_t inode) {
  struct stat attributes{};
  attributes.st_ino = inode;
  attributes.st_mode = (inode == kTrapInode ? S_IFREG : S_IFDIR) | S_IRWXU;
  attributes.st_nlink = 1;
  attributes.st_size = 1;
  return attributes;
}

void reply_trap_attributes(fuse_req_t request, fuse_ino_t inode) {
  const struct stat attributes = trap_attributes(inode);
  fuse_reply_attr(request, &attributes, kTrapCacheSeconds);
}

// The mount lasts while the result, or a file in it, is open.
FileDescriptor mount_nowhere(const FileDescriptor& channel) {
  const auto checked = [](long result) {
    if (result < 0) {
      fail_errno("cannot make a detached FUSE mount");
    }
    return static_cast<int>(result);
  };
  const FileDescriptor context(checked(syscall(SYS_fsopen, "fuse", FSOPEN_CLOEXEC)));
  for (const auto& [key, value] : {std::pair{"fd", std::to_string(channel.get())},
                                   {"rootmode", fmt::format("{:o}", S_IFDIR)},
                                   {"user_id", std::to_string(getuid())},
                                   {"group_id", std::to_string(getgid())}}) {
    checked(syscall(SYS_fsconfig, context.get(), FSCONFIG_SET_STRING, key, value.c_str(), 0));
  }
  checked(syscall(SYS_fsconfig, context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0));
  return FileDescriptor(checked(syscall(SYS_fsmount, context.get(), FSMOUNT_CLOEXEC, 0)));
}

std::pair<time_t, long> modification_time(const FileDescriptor& file) {
  struct stat status{};
  if (fstat(file.get(), &status) != 0) {
    fail_errno("cannot examine the file that catches sync");
  }
  return {status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

// A write dirties the inode only if it moves the time, which goes in ticks.
void dirty_inode(const FileDescriptor& file) {
  const auto before = modification_time(file);
  while (true) {
    if (pwrite(file.get(), "", 1, 0) != 1) {
      fail_errno("cannot write the file that catches sync");
    }
    if (modification_time(file) != before) {
      return;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace

SyncTrap::SyncTrap(std::function<void()> commit)
    : commit_(std::move(commit)), session_(nullptr, fuse_session_destroy) {
  FileDescriptor channel = FileDescriptor::open("/dev/fuse", O_RDWR);
  const FileDescriptor mount = mount_nowhere(channel);

  const fuse_lowlevel_ops handlers = operations();
  fuse_args arguments{};
  fuse_opt_add_arg(&arguments, "tracklfs");
  session_.reset(fuse_session_new(&arguments, &handlers, sizeof handlers, this));
  fuse_opt_free_args(&arguments);
  if (!session_ ||
      fuse_session_mount(session_.get(), fmt::format("/dev/fd/{}", channel.get()).c_str()) != 0) {
    fail(ENOMEM, "cannot start a FUSE session");
  }
  channel.release();  // the session closes it

  for (std::jthread& server : servers_) {
    server = std::jthread(&SyncTrap::serve, this);
  }
  std::promise<void> working;
  std::future<void> trial = working.get_future();
  holder_ = std::jthread(&SyncTrap::hold_file, this, mount.get(), std::move(working));
  trial.get();
}

SyncTrap::~SyncTrap() {
  stop();
}

// The holder closes the file, which ends the mount, which ends the servers.
void SyncTrap::stop() {
  give_up();
  holder_ = {};
  servers_ = {};
}

void SyncTrap::arm() {
  const uint64_t round = round_;
  if (armed_round_ >= round) {
    return;
  }
  std::unique_lock lock(mutex_);
  wanted_round_ = std::max(wanted_round_, round);
  changed_.notify_all();
  changed_.wait(lock, [&] { return stopping_ || armed_round_ >= round; });
}

fuse_lowlevel_ops SyncTrap::operations() {
  fuse_lowlevel_ops handlers{};
  handlers.init = [](void*, fuse_conn_info* connection) {
    connection->want = connection->capable & FUSE_CAP_WRITEBACK_CACHE;
  };
  handlers.lookup = [](fuse_req_t request, fuse_ino_t, const char*) {
    const fuse_entry_param entry{.ino = kTrapInode,
                                 .attr = trap_attributes(kTrapInode),
                                 .attr_timeout = kTrapCacheSeconds,
                                 .entry_timeout = kTrapCacheSeconds};
    fuse_reply_entry(request, &entry);
  };
  handlers.getattr = [](fuse_req_t request, fuse_ino_t inode, fuse_file_info*) {
    reply_trap_attributes(request, inode);
  };
  handlers.write = [](fuse_req_t request, fuse_ino_t, const char*, size_t size, off_t,
                      fuse_file_info*) { fuse_reply_write(request, size); };
  handlers.setattr = [](fuse_req_t request, fuse_ino_t inode, struct stat*, int, fuse_file_info*) {
    auto& trap = *static_cast<SyncTrap*>(fuse_req_userdata(request));
    ++trap.round_;
    try {
      trap.commit_();
    } catch (const std::exception& error) {
      log(Severity::kError, "sync failed: {}", error.what());  // sync(2) has no way to report it
    }
    reply_trap_attributes(request, inode);
  };
  return handlers;
}

void SyncTrap::serve() {
  fuse_buf buffer{};
  while (true) {
    const int size = fuse_session_receive_buf(session_.get(), &buffer);
    if (size > 0) {
      fuse_session_process_buf(session_.get(), &buffer);
    } else if (size != -EINTR) {
      break;
    }
  }
  std::free(buffer.mem);
}

// Closing the file waits for the servers, or for their channel to be closed. Were both in one table
// of descriptors, a killed daemon would wait for itself. So this thread has a table of its own.
void SyncTrap::hold_file(int mount, std::promise<void> working) {
  FileDescriptor file;
  try {
    if (close_range(0, UINT_MAX, CLOSE_RANGE_UNSHARE) != 0) {
      fail_errno("cannot give a thread its own descriptors");
    }
    // /proc/self shows the main thread's. A dirty page would draw write-back, so none is made.
    file = FileDescriptor::open(fmt::format("/proc/self/fd/{}/trap", mount), O_WRONLY | O_DIRECT);
    const uint64_t round = round_;
    dirty_inode(file);
    if (syncfs(file.get()) != 0 || round_ == round) {
      fail(ENOTSUP, "this kernel does not write a FUSE file's times back on sync");
    }
  } catch (const Error&) {
    working.set_exception(std::current_exception());
    return;
  }
  working.set_value();
  try {
    dirty_on_demand(file);
  } catch (const Error&) {
    give_up();  // the connection has been aborted, and the volume must not hang on that
  }
}

void SyncTrap::dirty_on_demand(const FileDescriptor& file) {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return stopping_ || armed_round_ < wanted_round_; });
    if (stopping_) {
      return;
    }
    const uint64_t round = round_;
    dirty_inode(file);
    armed_round_ = round;
    changed_.notify_all();
  }
}

void SyncTrap::give_up() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
}

}  // namespace tracklfs::fuse
