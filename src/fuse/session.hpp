// One connection to the kernel, from its INIT to its DESTROY.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "base/file_descriptor.hpp"
#include "fuse/operations/request.hpp"
#include "fuse/receiver.hpp"
#include "fuse/transfer_gate.hpp"

namespace tracklfs::fuse {

// While it is, its mount exists, and no other can have that one's device number. It waits
// that long for it to be cut.
bool is_channel_connected(int channel, int wait_milliseconds = 0);

// For one thread, but for is_connected().
class Session {
 public:
  // Answers the kernel's greeting on a `channel` that has just been mounted, and starts serving.
  Session(FileDescriptor channel, Backend backend);
  // Lets a waiting umount return, and hangs up.
  ~Session();

  // Becomes readable when the volume has been unmounted. Not after stop().
  int unmounted_event() const { return receiver_->stopped_event(); }
  bool is_connected() const;

  // These are safe from any thread that is serving no request.
  void drop_entry(InodeNumber directory, std::string_view name) const;
  void drop_inode(InodeNumber inode) const;

  // When it returns, no request is using the volume, and none will.
  void stop();

 private:
  void greet();
  bool receive(MutableBytes request);
  void dispatch(MutableBytes request);

  Backend backend_;
  std::unique_ptr<fuse_session, void (*)(fuse_session*)> session_;
  std::atomic<bool> destroyed_ = false;
  std::vector<std::byte> destroy_request_;
  TransferGate gate_;
  std::jthread shrinker_;
  std::optional<Receiver> receiver_;
};

}  // namespace tracklfs::fuse
