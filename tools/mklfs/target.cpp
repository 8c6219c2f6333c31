#include "target.hpp"

#include <fmt/ranges.h>

#include <filesystem>

#include "base/quantity.hpp"
#include "device/image.hpp"
#include "device/signature.hpp"
#include "lfs/io/fixed_area.hpp"
#include "sim/open_drive.hpp"

namespace lfs {
namespace {

namespace fs = std::filesystem;

std::optional<std::string> own_signature(BlockDevice& device) {
  try {
    for (const std::optional<Superblock>& super : read_superblocks(device)) {
      if (super) {
        const std::string label = super->label_text();
        return label.empty() ? "a trackLFS volume"
                             : fmt::format("a trackLFS volume labelled '{}'", label);
      }
    }
  } catch (const Error&) {
    return "a trackLFS volume of another version";
  }
  return std::nullopt;
}

}  // namespace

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
    check_format({.name = spec_, .size_bytes = *request.image_bytes}, request.format);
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
    require_blank();
  }
}

void Target::require_blank() {
  std::vector<std::string> found = find_signatures(path_);
  if (const std::optional<std::string> own = own_signature(*device_)) {
    found.push_back(*own);
  }
  if (!found.empty()) {
    fail(EEXIST, "{}: holds {}; -f erases it", spec_, fmt::join(found, " and "));
  }
}

void Target::erase() {
  if (!std::exchange(created_, false)) {
    wipe_signatures(path_);
  }
}

}  // namespace lfs
