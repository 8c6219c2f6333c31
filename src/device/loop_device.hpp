#pragma once

#include <cstdint>
#include <string>

#include "base/file_descriptor.hpp"
#include "base/units.hpp"

namespace tracklfs::device {

struct LoopOptions {
  bool read_only = false;
  bool direct = false;  // bypass the host's cache of the file, where the host can
  uint64_t sector_bytes = kSectorBytes;
  uint64_t offset = 0;
  uint64_t size_bytes = 0;  // 0 for the rest of the file
  bool anchor = false;      // only for a fuseblk mount to claim: nothing reads or writes through it
};

// A file shown as a block device. The kernel detaches it once this object and every other user,
// such as a mount, have gone. Needs root.
class LoopDevice {
 public:
  explicit LoopDevice(const std::string& image, const LoopOptions& options = {});

  const std::string& path() const { return path_; }

 private:
  std::string path_;
  FileDescriptor device_;
};

// Whether the loop device at `path` was made as an anchor. False if it cannot be opened.
bool is_anchor_loop(const std::string& path);

}  // namespace tracklfs::device
