#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tracklfs::device {

// The part of a file that a loop device, or a partition of one, shows.
struct LoopBacking {
  std::string path;
  uint64_t offset = 0;
  uint64_t length = 0;
};

// What sysfs says of a disk or a partition. What it does not say is zero or empty.
class SysfsDisk {
 public:
  explicit SysfsDisk(dev_t number);
  // Every loop device that is attached.
  static std::vector<SysfsDisk> loops();

  dev_t number() const { return number_; }
  std::string node() const;        // such as /dev/loop3
  std::string drive_node() const;  // of the whole drive, if this is a partition
  const std::string& drive_folder() const { return drive_folder_; }
  std::string identity() const;
  uint64_t partition_offset() const;
  uint64_t max_request_bytes() const;
  uint64_t max_scattered_bytes() const;
  // Whether BFQ serves it, or a disk beneath it, and has idling on.
  bool idles_between_threads() const;
  uint64_t physical_sector_bytes() const;
  bool is_listed() const;
  bool is_host_managed() const;
  // Whether the kernel has stopped sending requests to it.
  bool is_offline() const;
  std::optional<LoopBacking> backing() const;

 private:
  dev_t number_;
  std::string folder_;
  std::string drive_folder_;
};

}  // namespace tracklfs::device
