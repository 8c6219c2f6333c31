#include "lfs/format/compression.hpp"

#include "base/error.hpp"
#include "base/printable.hpp"

namespace tracklfs::lfs {

Compression parse_compression(std::string_view text) {
  using Method = Compression::Method;
  for (const Method method : {Method::kOff, Method::kLz4, Method::kZstd}) {
    for (Compression each{method}; each.is_valid(); ++each.level) {
      if (format_compression(each) == text) {
        return each;
      }
    }
  }
  fail(EINVAL, "'{}' is no method of compression; use zstd, zstd:1 to zstd:{}, lz4 or off",
       printable(text), Compression::kMaxZstdLevel);
}

Compression parse_compression_setting(std::string_view text) {
  return text == format_compression({}) ? Compression{} : parse_compression(text);
}

std::string format_compression(Compression compression) {
  switch (compression.method) {
    case Compression::Method::kUnset:
      return "unset";
    case Compression::Method::kLz4:
      return "lz4";
    case Compression::Method::kZstd:
      return compression.level == 0 ? "zstd" : fmt::format("zstd:{}", compression.level);
    default:
      return "off";
  }
}

}  // namespace tracklfs::lfs
