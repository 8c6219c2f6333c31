#include "device/loop_device.hpp"

#include <linux/loop.h>
#include <sys/ioctl.h>

#include "base/error.hpp"

namespace tracklfs::device {
namespace {

// The kernel only stores a loop device's name, and keeps the file's path apart from it.
constexpr std::string_view kAnchorLoopName = "tracklfs anchor";

}  // namespace

LoopDevice::LoopDevice(const std::string& image, const LoopOptions& options) {
  constexpr int kAttempts = 64;
  const int access = options.read_only ? O_RDONLY : O_RDWR;
  // An anchor on a block device passes the mount's claim on to it. Files ignore the flag.
  const FileDescriptor file = FileDescriptor::open(image, access | (options.anchor ? O_EXCL : 0));
  const FileDescriptor control = FileDescriptor::open("/dev/loop-control", O_RDWR);

  loop_config config{};
  config.fd = file.get();
  config.block_size = static_cast<uint32_t>(options.sector_bytes);
  config.info.lo_offset = options.offset;
  config.info.lo_sizelimit = options.size_bytes;
  config.info.lo_flags = LO_FLAGS_AUTOCLEAR | (options.read_only ? LO_FLAGS_READ_ONLY : 0) |
                         (options.direct ? LO_FLAGS_DIRECT_IO : 0);
  const std::string_view name = options.anchor ? kAnchorLoopName : image;
  name.copy(reinterpret_cast<char*>(config.info.lo_file_name), LO_NAME_SIZE - 1);

  // Another process may take the free device first.
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const int number = ioctl(control.get(), LOOP_CTL_GET_FREE);
    if (number < 0) {
      break;
    }
    path_ = fmt::format("/dev/loop{}", number);
    device_ = FileDescriptor::try_open(path_, access);
    if (device_ && ioctl(device_.get(), LOOP_CONFIGURE, &config) == 0) {
      if (options.anchor) {
        device_ = FileDescriptor::open(path_, O_RDONLY);  // some kernels mount none with a writer
      }
      return;
    }
    if (errno != EBUSY && errno != ENXIO) {
      break;
    }
  }
  fail_errno("{}: cannot attach a loop device", image);
}

bool is_anchor_loop(const std::string& path) {
  const FileDescriptor device = FileDescriptor::try_open(path, O_RDONLY);
  loop_info64 info{};
  return ioctl(device.get(), LOOP_GET_STATUS64, &info) == 0 &&
         reinterpret_cast<const char*>(info.lo_file_name) == kAnchorLoopName;
}

}  // namespace tracklfs::device
