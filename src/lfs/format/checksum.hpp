// Blocks that no pointer leads to end in their own checksum.
#pragma once

#include "base/bytes.hpp"
#include "base/crc32c.hpp"

namespace tracklfs::lfs {

inline void set_checksum(MutableBytes bytes) {
  edit_as<le32>(bytes.last(sizeof(le32))) = crc32c(bytes.first(bytes.size() - sizeof(le32)));
}

inline bool has_valid_checksum(Bytes bytes) {
  return view_as<le32>(bytes.last(sizeof(le32))) ==
         crc32c(bytes.first(bytes.size() - sizeof(le32)));
}

}  // namespace tracklfs::lfs
