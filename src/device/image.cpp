#include "device/image.hpp"

#include <unistd.h>

#include <filesystem>
#include <limits>

#include "base/error.hpp"
#include "base/file_descriptor.hpp"
#include "base/quantity.hpp"

namespace tracklfs::device {
namespace {

void set_image_size(const std::string& path, const FileDescriptor& file, uint64_t size_bytes) {
  errno = EFBIG;
  if (size_bytes > uint64_t{std::numeric_limits<off_t>::max()} ||
      ftruncate(file.get(), static_cast<off_t>(size_bytes)) != 0 || fsync(file.get()) != 0) {
    const int error = errno;
    fail(error, "{}: cannot make an image of {} here: {}", path, format_size(size_bytes),
         error_text(error));
  }
}

}  // namespace

bool create_image(const std::string& path, uint64_t size_bytes) {
  const FileDescriptor file = FileDescriptor::try_open(path, O_RDWR | O_CREAT | O_EXCL);
  if (!file && errno == EEXIST) {
    return false;
  }
  if (!file) {
    fail_errno("{}: cannot create", path);
  }
  try {
    set_image_size(path, file, size_bytes);
    const std::string folder = std::filesystem::absolute(path).parent_path();
    const FileDescriptor directory = FileDescriptor::try_open(folder, O_RDONLY | O_DIRECTORY);
    if (directory && fsync(directory.get()) != 0 && errno != EINVAL) {
      fail_errno("{}: cannot sync", folder);
    }
  } catch (const Error&) {
    unlink(path.c_str());
    throw;
  }
  return true;
}

void resize_image(const std::string& path, uint64_t size_bytes) {
  set_image_size(path, FileDescriptor::open(path, O_RDWR), size_bytes);
}

}  // namespace tracklfs::device
