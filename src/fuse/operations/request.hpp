// What all operations share: the request, its replies, and the one place where errors become errno.
#pragma once

#include <fuse_lowlevel.h>

#include <functional>
#include <memory>

#include "base/progress.hpp"
#include "fuse/cookies.hpp"
#include "fuse/errands.hpp"
#include "fuse/lost_writes.hpp"
#include "fuse/page_dropper.hpp"
#include "fuse/permissions.hpp"
#include "fuse/recent_writers.hpp"
#include "fuse/sync_trap.hpp"
#include "fuse/wire.hpp"
#include "lfs/volume.hpp"

namespace tracklfs::fuse {

// What a mount's operations work on. It is libfuse's user data.
struct Backend {
  lfs::Volume& volume;
  Clock& clock;
  bool sync_directories = false;  // the kernel leaves the dirsync option to the daemon
  bool sync_attributes = false;   // and, but for writes, the sync option
  bool sync_nfs = true;
  bool reread_on_open = false;  // for strictatime: reads from the kernel's cache go unseen
  // Called when the kernel lets a change through to a read-only volume. True if that was because
  // of a remount, and the volume is writable now.
  std::function<bool()> catch_up_with_remount;
  // Discards free space within a range of the device, and says how much.
  std::function<uint64_t(Extent range, uint64_t min_bytes, const Progress& progress)> trim;
  std::unique_ptr<SyncTrap> sync_trap;  // only where the kernel does not pass sync on
  Wire wire{false};
  fuse_session* session = nullptr;
  std::unique_ptr<Cookies> cookies = std::make_unique<Cookies>();
  std::unique_ptr<Errands> errands = std::make_unique<Errands>();
  std::unique_ptr<LostWrites> lost_writes = std::make_unique<LostWrites>();
  std::unique_ptr<PageDropper> page_dropper = std::make_unique<PageDropper>();
  std::unique_ptr<RecentWriters> recent_writers = std::make_unique<RecentWriters>();
};

// Of the request that the calling thread is serving.
RequestExtras& current_extras();

// An operation ends with exactly one reply, or throws before it.
class Request {
 public:
  explicit Request(fuse_req_t handle)
      : handle_(handle), backend_(*static_cast<Backend*>(fuse_req_userdata(handle))) {}

  fuse_req_t handle() const { return handle_; }
  Backend& backend() const { return backend_; }
  lfs::Namespace& names() const { return backend_.volume.names(); }
  lfs::Inodes& inodes() const { return backend_.volume.inodes(); }
  lfs::Files& files() const { return backend_.volume.files(); }

  // It may have to be looked up, which takes microseconds.
  Caller caller() const;
  // Otherwise few requests need to know their caller, which on an idmapped mount is dear.
  bool minds_reserve() const {
    return backend_.volume.options().root_reserve != lfs::RootReserve{};
  }
  uint32_t thread_id() const { return fuse_req_ctx(handle_)->pid; }
  bool caller_is_in_group(uint32_t gid) const;
  // Throws EPERM unless the caller is root or the user who mounted the volume.
  void require_administrator() const;
  // Before using an incompatible feature. Its first use locks release 0.1.0 out, so on a volume of
  // that release it is the administrator's to decide.
  void require_right_to_use(uint64_t feature) const;
  std::vector<lfs::Xattr> xattrs_of(const lfs::Stat& stat) const;
  // Before a file's contents change.
  void drop_privileges(InodeNumber inode, bool clear_set_id) const;

  fuse_entry_param entry_for(const lfs::Stat& stat) const;

  // Before the reply: these commit a change if the mount's options, or an NFS client, count on
  // that.
  void commit_names_if_promised(InodeNumber directory) const;
  void commit_inode_if_promised(InodeNumber inode) const;

  void reply_done() const { fuse_reply_err(handle_, 0); }
  void reply_error(int code) const { fuse_reply_err(handle_, code); }
  bool reply_bytes(std::string_view bytes) const;  // false if the kernel did not take them
  void reply_attributes(const lfs::Stat& stat) const;
  void reply_statx(const lfs::Stat& stat) const;
  void reply_absent() const;
  // These pass a reference to the inode on to the kernel.
  void reply_entry(const lfs::Stat& stat) const;
  void reply_opened(const lfs::Stat& stat, const fuse_file_info& file) const;

  // Runs `work`, and again while its error may pass. Returns that error's errno value, or 0.
  template <typename Work>
  int attempt(const Work& work) {
    while (true) {
      try {
        work();
        return 0;
      } catch (const std::exception&) {
        if (const int code = lasting_error(); code != 0) {
          return code;
        }
      }
    }
  }

 private:
  double seconds_valid(const lfs::Stat& stat) const;

  bool is_for_nfs() const;
  struct stat attributes_for(const lfs::Stat& stat) const;
  // Call it from a catch block. Zero if the work should be tried again.
  int lasting_error();
  bool wait_for_space();

  fuse_req_t handle_;
  Backend& backend_;
  unsigned retries_ = 0;
};

// Makes `void operation(Request&, ...)` a libfuse callback.
template <auto kOperation, typename... Arguments>
void guarded(fuse_req_t handle, Arguments... arguments) {
  Request request(handle);
  const auto work = [&] {
    const lfs::OnBehalfOf caller(request.minds_reserve() ? request.caller().uid : 0);
    kOperation(request, arguments...);
  };
  if (const int code = request.attempt(work); code != 0) {
    request.reply_error(code);
  }
}

void add_name_operations(fuse_lowlevel_ops& operations);
void add_listing_operations(fuse_lowlevel_ops& operations);
void add_inode_operations(fuse_lowlevel_ops& operations);
void add_xattr_operations(fuse_lowlevel_ops& operations);
void add_file_operations(fuse_lowlevel_ops& operations);
void add_write_operations(fuse_lowlevel_ops& operations);
void add_hole_operations(fuse_lowlevel_ops& operations);
void add_block_map_operations(fuse_lowlevel_ops& operations);
void add_volume_operations(fuse_lowlevel_ops& operations);

// False if `command` is none of chattr's and lsattr's.
bool serve_flags_ioctl(const Request& request, InodeNumber inode, unsigned command, Bytes input);

}  // namespace tracklfs::fuse
