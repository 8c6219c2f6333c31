// Making image files.
#pragma once

#include <cstdint>
#include <string>

namespace tracklfs::device {

// Makes a sparse image, durably. False, with nothing done, if something has that name already.
bool create_image(const std::string& path, uint64_t size_bytes);

// Grows or cuts an image, which the caller has locked.
void resize_image(const std::string& path, uint64_t size_bytes);

}  // namespace tracklfs::device
