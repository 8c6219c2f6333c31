#include "base/crc32c.hpp"

#include <isa-l/crc.h>

#include <algorithm>

#include "base/units.hpp"

namespace tracklfs {

uint32_t crc32c(std::span<const std::byte> bytes, uint32_t so_far) {
  // ISA-L leaves both inversions to its caller. Without them a zeroed block would check as valid.
  uint32_t state = ~so_far;
  while (!bytes.empty()) {
    const size_t length = std::min<size_t>(bytes.size(), kGiB);
    auto* data = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data()));
    state = crc32_iscsi(data, static_cast<int>(length), state);
    bytes = bytes.subspan(length);
  }
  return ~state;
}

}  // namespace tracklfs
