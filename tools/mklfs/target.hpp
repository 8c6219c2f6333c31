#pragma once

#include <memory>

#include "base/file_descriptor.hpp"
#include "device/block_device.hpp"
#include "request.hpp"

namespace tracklfs::mklfs {

// A drive that may be formatted, open and locked. Until erase(), what it held is untouched, and an
// image that was made for it is removed again.
class Target {
 public:
  // Throws if it is in use, or holds something and the request does not force it.
  Target(std::string spec, const Request& request);
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;
  ~Target();

  const std::shared_ptr<device::BlockDevice>& device() const { return device_; }

  // Wipes the signatures of other file systems, so that nothing mistakes it for them.
  void erase();

 private:
  void open(const Request& request);
  void open_image(uint64_t size_bytes, bool force);
  void undo_changes() noexcept;

  const std::string spec_;
  const std::string path_;
  bool created_ = false;
  std::optional<uint64_t> grown_from_;  // the probe must be able to read all of it
  std::optional<uint64_t> cut_to_;
  std::shared_ptr<device::BlockDevice> device_;
  FileDescriptor udev_lock_;  // goes first, since closing the device makes udev look at it
};

}  // namespace tracklfs::mklfs
