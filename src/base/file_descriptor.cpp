#include "base/file_descriptor.hpp"

#include <unistd.h>

#include "base/error.hpp"

namespace tracklfs {

FileDescriptor& FileDescriptor::operator=(FileDescriptor&& other) noexcept {
  const FileDescriptor previous(std::exchange(number_, other.release()));
  return *this;
}

FileDescriptor::~FileDescriptor() {
  if (number_ >= 0) {
    const int earlier_error = errno;
    close(number_);
    errno = earlier_error;
  }
}

FileDescriptor FileDescriptor::open(const std::string& path, int flags, mode_t mode) {
  FileDescriptor file = try_open(path, flags, mode);
  if (!file) {
    fail_errno("{}: cannot open", path);
  }
  return file;
}

FileDescriptor FileDescriptor::try_open(const std::string& path, int flags, mode_t mode) {
  return FileDescriptor(::open(path.c_str(), flags | O_CLOEXEC, mode));
}

FileDescriptor FileDescriptor::try_reopen(int flags) const {
  return try_open(fmt::format("/proc/self/fd/{}", number_), flags);
}

}  // namespace tracklfs
