#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "base/bytes.hpp"
#include "base/file_descriptor.hpp"

namespace tracklfs::bench {

// A file whose contents, unless they are given, are noise. Every failure throws.
class BenchFile {
 public:
  explicit BenchFile(std::string path, int flags = O_RDWR | O_CREAT);

  void write(uint64_t offset, uint64_t length) const;  // in calls of at most 1 MiB
  void write(uint64_t offset, Bytes bytes) const;      // likewise
  void read(uint64_t offset, uint64_t length) const;   // likewise
  void sync() const;
  void sync_data() const;

  // These concern the kernel's page cache alone.
  void expect_random_reads() const;
  void drop_cached(uint64_t offset, uint64_t length) const;
  void start_write_back(uint64_t offset, uint64_t length) const;
  void await_write_back(uint64_t offset, uint64_t length) const;

 private:
  void write_back(uint64_t offset, uint64_t length, unsigned flags) const;

  std::string path_;
  FileDescriptor file_;
};

// Writes a new file, and syncs it.
void write_bulk_file(const std::string& path, uint64_t bytes);

// A file that grows by 4 KiB at a time. It starts again at `max_bytes`, or a quick device would
// fill up.
class AppendedLog {
 public:
  AppendedLog(std::string path, uint64_t max_bytes)
      : path_(std::move(path)), max_bytes_(max_bytes) {}

  void append_durably();

 private:
  std::string path_;
  uint64_t max_bytes_;
  uint64_t size_ = 0;
  std::optional<BenchFile> file_;
};

}  // namespace tracklfs::bench
