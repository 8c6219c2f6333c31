#pragma once

#include <fcntl.h>

#include <string>
#include <utility>

namespace tracklfs {

// Owns an open file, or nothing.
class FileDescriptor {
 public:
  FileDescriptor() = default;
  explicit FileDescriptor(int number) : number_(number) {}
  FileDescriptor(FileDescriptor&& other) noexcept : number_(other.release()) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept;
  ~FileDescriptor();

  // Both add O_CLOEXEC. On failure the first throws, and the second owns nothing and leaves errno.
  static FileDescriptor open(const std::string& path, int flags, mode_t mode = 0666);
  static FileDescriptor try_open(const std::string& path, int flags, mode_t mode = 0666);

  // The same file, opened anew as try_open() would, whatever has become of its name.
  FileDescriptor try_reopen(int flags) const;

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_ = -1;
};

}  // namespace tracklfs
