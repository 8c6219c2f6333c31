#include "target.hpp"

#include <filesystem>

#include "base/quantity.hpp"
#include "cleaner/blank.hpp"
#include "device/image.hpp"
#include "device/signature.hpp"
#include "sim/open_drive.hpp"

namespace lfs {

namespace fs = std::filesystem;

Target::Target(std::string spec, const Request& request)
    : spec_(std::move(spec)), path_(image_path(spec_)) {
  try {
    open(request);
  } catch (const Error&) {
    if (created_) {
      fs::remove(path_);
    }
    throw;
  }
}

Target::~Target() {
  if (std::error_code ignored; created_) {
    fs::remove(path_, ignored);
  }
}

void Target::open(const Request& request) {
  std::error_code unknown;
  const fs::file_status status = fs::status(path_, unknown);
  if (!request.image_bytes && status.type() == fs::file_type::not_found) {
    fail(ENOENT, "{}: no such device or image; --size makes an image", path_);
  }
  if (request.image_bytes) {
    if (is_block_file(status)) {
      fail(EINVAL, "{}: --size is for image files; a volume takes its whole device", path_);
    }
    check_format({.name = spec_, .size_bytes = *request.image_bytes},
                 request.is_array() ? FormatOptions{} : request.format);
    created_ = create_image(path_, *request.image_bytes);
    if (is_regular_file(status) && fs::file_size(path_) != *request.image_bytes) {
      if (!request.force && !fs::is_empty(path_)) {
        fail(EEXIST, "{}: exists, with a size of {}; -f erases it", path_,
             format_size(fs::file_size(path_)));
      }
      resize_image(path_, *request.image_bytes);
    }
  }
  device_ = open_drive(spec_, system_clock(), {});
  if (!request.force && !created_) {
    require_blank(*device_);
  }
}

void Target::erase() {
  if (!std::exchange(created_, false)) {
    wipe_signatures(path_);
  }
}

}  // namespace lfs
