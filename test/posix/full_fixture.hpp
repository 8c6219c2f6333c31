#pragma once

#include <sys/mman.h>
#include <sys/statvfs.h>

#include "posix/posix_fixture.hpp"

namespace tracklfs::test {

// A shared mapping of the start of a file.
class Mapping {
 public:
  Mapping(const FileDescriptor& file, size_t size)
      : start_(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0)),
        size_(size) {
    if (start_ == MAP_FAILED) {
      fail_errno("mmap");
    }
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { munmap(start_, size_); }

  void store(size_t offset, std::string_view text) const {
    text.copy(static_cast<char*>(start_) + offset, text.size());
  }
  std::string load(size_t size) const { return {static_cast<const char*>(start_), size}; }
  int sync() const { return errno_of(msync(start_, size_, MS_SYNC)); }

 private:
  void* start_;
  size_t size_;
};

// A small volume, and a file to fill it with.
class NoSpaceTest : public PosixFixture {
 protected:
  void SetUp() override {
    PosixFixture::SetUp();
    if (!IsSkipped() && !HasFailure()) {
      format("32M");
      mount();
      create("crumbs");
      create("filler");
    }
  }

  void TearDown() override {
    PosixFixture::TearDown();
    if (!IsSkipped() && !HasFailure()) {
      EXPECT_TRUE(fsck_is_clean());
    }
  }

  uint64_t available_bytes() const {
    struct statvfs space{};
    if (statvfs(mount_point.c_str(), &space) != 0) {
      fail_errno("statvfs");
    }
    return space.f_bavail * space.f_frsize;
  }

  // Leaves `spare_blocks`, or a few more if that frees an index node.
  void fill(uint64_t spare_blocks = 0) const {
    const FileDescriptor filler = create("filler");
    off_t size = status_of("filler").st_size;
    for (off_t step = std::max(available_bytes(), kBlockBytes);
         fallocate(filler.get(), 0, size, step) == 0; step = kBlockBytes) {
      size += step;
    }
    // What refused that may have been an index node, which the first blocks of a file do without.
    const FileDescriptor crumbs = create("crumbs");
    for (off_t end = kBlockBytes; fallocate(crumbs.get(), 0, 0, end) == 0; end += kBlockBytes) {
    }
    if (ftruncate(filler.get(), size - spare_blocks * kBlockBytes) != 0) {
      fail_errno("ftruncate");
    }
  }
};

}  // namespace tracklfs::test
