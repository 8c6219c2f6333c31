#pragma once

#include <cstdint>
#include <string>

#include "base/file_descriptor.hpp"

namespace tracklfs::bench {

// A file whose contents matter only in that they do not compress. Every failure throws.
class BenchFile {
 public:
  explicit BenchFile(std::string path, int flags = O_RDWR | O_CREAT);

  void write(uint64_t offset, uint64_t length) const;  // in calls of at most 1 MiB
  void read(uint64_t offset, uint64_t length) const;   // likewise
  void sync() const;
  void sync_data() const;

 private:
  std::string path_;
  FileDescriptor file_;
};

}  // namespace tracklfs::bench
