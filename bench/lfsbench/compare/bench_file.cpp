#include "lfsbench/compare/bench_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/error.hpp"
#include "base/random.hpp"
#include "base/units.hpp"
#include "cli/interrupt.hpp"

namespace tracklfs::bench {
namespace {

const std::vector<std::byte> kFileNoise = [] {
  std::vector<std::byte> noise(kMiB);
  Random(1).fill(noise);
  return noise;
}();

}  // namespace

BenchFile::BenchFile(std::string path, int flags)
    : path_(std::move(path)), file_(FileDescriptor::open(path_, flags)) {}

void BenchFile::write(uint64_t offset, uint64_t length) const {
  for (const uint64_t end = offset + length; offset < end; offset += kMiB) {
    write(offset, Bytes(kFileNoise).first(std::min(end - offset, kMiB)));
  }
}

void BenchFile::write(uint64_t offset, Bytes bytes) const {
  while (!bytes.empty()) {
    cli::fail_if_interrupted();
    const ssize_t count =
        pwrite(file_.get(), bytes.data(), std::min(bytes.size(), kMiB), static_cast<off_t>(offset));
    if (count < 0) {
      fail_errno("{}: cannot write", path_);
    }
    offset += count;
    bytes = bytes.subspan(count);
  }
}

void BenchFile::read(uint64_t offset, uint64_t length) const {
  thread_local std::vector<std::byte> sink(kMiB);
  for (const uint64_t end = offset + length; offset < end;) {
    cli::fail_if_interrupted();
    const ssize_t count =
        pread(file_.get(), sink.data(), std::min(end - offset, kMiB), static_cast<off_t>(offset));
    if (count < 0) {
      fail_errno("{}: cannot read", path_);
    }
    if (count == 0) {
      fail(EIO, "{}: is shorter than what was written to it", path_);
    }
    offset += count;
  }
}

void BenchFile::sync() const {
  if (fsync(file_.get()) != 0) {
    fail_errno("{}: cannot sync", path_);
  }
}

void BenchFile::sync_data() const {
  if (fdatasync(file_.get()) != 0) {
    fail_errno("{}: cannot sync", path_);
  }
}

void BenchFile::expect_random_reads() const {
  posix_fadvise(file_.get(), 0, 0, POSIX_FADV_RANDOM);
}

void BenchFile::drop_cached(uint64_t offset, uint64_t length) const {
  posix_fadvise(file_.get(), static_cast<off_t>(offset), static_cast<off_t>(length),
                POSIX_FADV_DONTNEED);
}

void BenchFile::start_write_back(uint64_t offset, uint64_t length) const {
  write_back(offset, length, SYNC_FILE_RANGE_WRITE);
}

void BenchFile::await_write_back(uint64_t offset, uint64_t length) const {
  write_back(offset, length, SYNC_FILE_RANGE_WAIT_BEFORE);
}

void BenchFile::write_back(uint64_t offset, uint64_t length, unsigned flags) const {
  if (sync_file_range(file_.get(), static_cast<off_t>(offset), static_cast<off_t>(length), flags) !=
      0) {
    fail_errno("{}: cannot write", path_);
  }
}

void write_bulk_file(const std::string& path, uint64_t bytes) {
  const BenchFile file(path);
  file.write(0, bytes);
  file.sync();
}

void AppendedLog::append_durably() {
  if (!file_ || size_ >= max_bytes_) {
    file_.emplace(path_, O_WRONLY | O_CREAT | O_TRUNC);
    size_ = 0;
  }
  file_->write(size_, kBlockBytes);
  file_->sync_data();
  size_ += kBlockBytes;
}

}  // namespace tracklfs::bench
