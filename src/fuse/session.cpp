#include "fuse/session.hpp"

#include <linux/fuse.h>
#include <poll.h>
#include <pthread.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/aligned_buffer.hpp"
#include "base/buffer_pool.hpp"
#include "fuse/operations/kernel_cache.hpp"

namespace tracklfs::fuse {
namespace {

// Copying a longer reply takes long enough for another thread to be of use meanwhile.
constexpr size_t kShortReplyBytes = 64 * kKiB;

thread_local bool answering_init = false;

// The first part is the header.
ssize_t write_reply(int channel, iovec* parts, int count, void* backend) {
  if (answering_init && count > 1) {
    static_cast<Backend*>(backend)->wire.amend_init_reply(
        {static_cast<std::byte*>(parts[1].iov_base), parts[1].iov_len});
  }
  // A notification answers no request, and may wait for others to be served.
  const bool is_reply = static_cast<const fuse_out_header*>(parts[0].iov_base)->unique != 0;
  if (const auto& trap = static_cast<Backend*>(backend)->sync_trap; is_reply && trap) {
    trap->arm();  // whoever gets this reply may call sync next
  }
  if (is_reply && parts[count - 1].iov_len <= kShortReplyBytes) {
    Receiver::nearly_done();
  }
  return writev(channel, parts, count);
}

fuse_session* new_fuse_session(FileDescriptor channel, Backend& backend) {
  fuse_lowlevel_ops operations{};
  add_name_operations(operations);
  add_listing_operations(operations);
  add_inode_operations(operations);
  add_xattr_operations(operations);
  add_file_operations(operations);
  add_hole_operations(operations);
  add_block_map_operations(operations);
  add_volume_operations(operations);

  fuse_args arguments{};
  fuse_opt_add_arg(&arguments, "tracklfs");
  fuse_session* session = fuse_session_new(&arguments, &operations, sizeof operations, &backend);
  fuse_opt_free_args(&arguments);

  fuse_custom_io io{};
  io.writev = write_reply;
  io.read = [](int descriptor, void* buffer, size_t size, void*) {
    return read(descriptor, buffer, size);
  };
  if (session == nullptr || fuse_session_custom_io(session, &io, channel.get()) != 0) {
    fail(ENOMEM, "cannot start a FUSE session");
  }
  channel.release();  // the session closes it
  return session;
}

}  // namespace

bool is_channel_connected(int channel, int wait_milliseconds) {
  pollfd entry{.fd = channel};
  return poll(&entry, 1, wait_milliseconds) == 0;
}

Session::Session(FileDescriptor channel, Backend backend)
    : backend_(std::move(backend)),
      session_(new_fuse_session(std::move(channel), backend_), fuse_session_destroy),
      gate_(backend_.volume.limits().served_read_bytes) {
  backend_.session = session_.get();
  greet();
  shrinker_ = std::jthread([](const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), "lfs-memory");
    BufferPool::shared().shrink_when_idle(stop);
  });
  receiver_.emplace(fuse_session_fd(session_.get()), backend_.volume.limits().request_buffers,
                    [this](MutableBytes request) { return receive(request); });
}

Session::~Session() {
  stop();
  if (!destroy_request_.empty()) {
    dispatch(destroy_request_);
  }
}

void Session::stop() {
  backend_.page_dropper->stop();
  receiver_.reset();
  if (backend_.sync_trap) {
    backend_.sync_trap->stop();
  }
}

void Session::drop_entry(InodeNumber directory, std::string_view name) const {
  fuse_lowlevel_notify_inval_entry(session_.get(), directory.value, std::string(name).c_str(),
                                   name.size());
}

void Session::drop_inode(InodeNumber inode) const {
  drop_pages(backend_, inode);
}

bool Session::is_connected() const {
  return !destroyed_ && is_channel_connected(fuse_session_fd(session_.get()));
}

void Session::greet() {
  AlignedBuffer buffer(kMaxRequestBytes);
  const ssize_t size = TEMP_FAILURE_RETRY(
      read(fuse_session_fd(session_.get()), buffer.bytes().data(), buffer.size()));
  if (size < 0 && errno == ENODEV) {
    return;  // it has been unmounted already
  }
  if (size <= 0) {
    fail_errno("cannot read from the kernel");
  }
  answering_init = true;
  dispatch(buffer.bytes().first(size));
  answering_init = false;
  if (fuse_session_exited(session_.get()) != 0) {
    fail(EPROTO, "libfuse and the kernel could not agree on a protocol");
  }
}

// umount waits for the answer to DESTROY, so that is held back until the volume is closed.
bool Session::receive(MutableBytes request) {
  if (is_destroy_request(request)) {
    destroy_request_.assign(request.begin(), request.end());
    destroyed_ = true;
    return false;
  }
  const Budget::Share turn = gate_.admit(request);
  dispatch(request);
  return true;
}

void Session::dispatch(MutableBytes request) {
  current_extras() = backend_.wire.translate(request);
  const fuse_buf buffer{.size = request.size(), .mem = request.data()};
  fuse_session_process_buf(session_.get(), &buffer);
}

}  // namespace tracklfs::fuse
