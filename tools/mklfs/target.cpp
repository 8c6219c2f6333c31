#include "target.hpp"

#include <filesystem>

#include "base/quantity.hpp"
#include "device/image.hpp"
#include "device/signature.hpp"
#include "device/udev_lock.hpp"
#include "lfs/io/far_superblocks.hpp"
#include "open/blank.hpp"
#include "open/open_drive.hpp"
#include "raid/label.hpp"

namespace tracklfs::mklfs {

namespace fs = std::filesystem;

Target::Target(std::string spec, const Request& request)
    : spec_(std::move(spec)), path_(open::image_path(spec_)) {
  try {
    open(request);
  } catch (const Error&) {
    undo_changes();
    throw;
  }
}

Target::~Target() {
  undo_changes();
}

void Target::undo_changes() noexcept {
  std::error_code ignored;
  if (created_) {
    fs::remove(path_, ignored);
  } else if (grown_from_) {
    fs::resize_file(path_, *grown_from_, ignored);
  }
}

void Target::open(const Request& request) {
  std::error_code unknown;
  const fs::file_status status = fs::status(path_, unknown);
  if (request.image_bytes) {
    if (is_block_file(status)) {
      fail(EINVAL, "{}: --size is for image files; a volume takes its whole device", path_);
    }
    lfs::check_format({.name = spec_, .size_bytes = *request.image_bytes},
                      request.is_array() ? lfs::FormatOptions{} : request.format);
    open_image(*request.image_bytes, request.force);
  } else if (status.type() == fs::file_type::not_found) {
    fail(ENOENT, "{}: no such device or image; --size makes an image", path_);
  } else {
    device_ = open::open_drive(spec_, system_clock(), {});
    udev_lock_ = device::keep_udev_away(path_);
  }
  if (!request.force && !created_) {
    open::require_blank(*device_);
  }
}

void Target::open_image(uint64_t size_bytes, bool force) {
  created_ = device::create_image(path_, size_bytes);
  device_ = open::open_drive(spec_, system_clock(), {.image_bytes = size_bytes});
  const uint64_t old_bytes = fs::file_size(path_);
  if (old_bytes != size_bytes && old_bytes > 0 && !force) {
    fail(EEXIST, "{}: exists, with a size of {}; -f erases it", path_, format_size(old_bytes));
  }
  if (old_bytes < size_bytes) {
    grown_from_ = old_bytes;
    device::resize_image(path_, size_bytes);
  } else if (old_bytes > size_bytes) {
    cut_to_ = size_bytes;
  }
}

void Target::erase() {
  grown_from_.reset();
  lfs::erase_far_superblocks(*device_);  // an array would not find those of its drives' past
  raid::erase_labels(*device_);
  if (cut_to_) {
    device::resize_image(path_, *cut_to_);
  }
  if (!std::exchange(created_, false)) {
    device::wipe_signatures(path_);
  }
}

}  // namespace tracklfs::mklfs
