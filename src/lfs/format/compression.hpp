// Whether and how a file's data is compressed: the setting of a mount, a directory or a file.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tracklfs::lfs {

// It lies in the inode as it is, and the values are part of the format.
struct Compression {
  enum class Method : uint8_t {
    kUnset = 0,  // a file follows its mount, and a mount does not compress
    kOff = 1,
    kLz4 = 2,
    kZstd = 3,
  };
  static constexpr uint8_t kMaxZstdLevel = 19;
  static constexpr uint8_t kDefaultZstdLevel = 3;

  Method method = Method::kUnset;
  uint8_t level = 0;  // of zstd; 0 for its default

  bool is_set() const { return method != Method::kUnset; }
  bool is_on() const { return method == Method::kLz4 || method == Method::kZstd; }
  bool is_valid() const {
    return method <= Method::kZstd && level <= (method == Method::kZstd ? kMaxZstdLevel : 0);
  }
  Compression or_else(Compression other) const { return is_set() ? *this : other; }
  bool operator==(const Compression&) const = default;
};
static_assert(sizeof(Compression) == 2);

// Takes zstd, zstd:LEVEL, lz4 or off. Throws EINVAL for anything else.
Compression parse_compression(std::string_view text);
// The same, or "unset".
Compression parse_compression_setting(std::string_view text);
// As it is parsed.
std::string format_compression(Compression compression);

}  // namespace tracklfs::lfs
