// Views of bytes, and the little-endian integers that on-disk structures are made of.
#pragma once

#include <boost/endian/arithmetic.hpp>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

#include "base/error.hpp"

namespace tracklfs {

using Bytes = std::span<const std::byte>;
using MutableBytes = std::span<std::byte>;

using le8 = boost::endian::little_uint8_t;
using le16 = boost::endian::little_uint16_t;
using le32 = boost::endian::little_uint32_t;
using le48 = boost::endian::little_uint48_t;
using le64 = boost::endian::little_uint64_t;
using le64s = boost::endian::little_int64_t;

// A structure with no padding and no alignment, whose bytes in memory are its bytes on disk.
template <typename T>
concept DiskLayout = std::is_trivially_copyable_v<T> && alignof(T) == 1;

template <DiskLayout T>
Bytes bytes_of(const T& object) {
  return std::as_bytes(std::span(&object, 1));
}

inline Bytes text_bytes(std::string_view text) {
  return std::as_bytes(std::span(text));
}

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// The T that `bytes` begins with.
template <DiskLayout T>
const T& view_as(Bytes bytes) {
  invariant(bytes.size() >= sizeof(T), "the bytes hold the structure");
  return *reinterpret_cast<const T*>(bytes.data());
}

template <DiskLayout T>
T& edit_as(MutableBytes bytes) {
  invariant(bytes.size() >= sizeof(T), "the bytes hold the structure");
  return *reinterpret_cast<T*>(bytes.data());
}

// Copies `from` to the start of `to`.
inline void copy_bytes(MutableBytes to, Bytes from) {
  invariant(to.size() >= from.size(), "the bytes fit");
  if (!from.empty()) {
    std::memcpy(to.data(), from.data(), from.size());
  }
}

inline void zero_bytes(MutableBytes bytes) {
  if (!bytes.empty()) {
    std::memset(bytes.data(), 0, bytes.size());
  }
}

inline bool all_zero(Bytes bytes) {
  return bytes.empty() || (bytes[0] == std::byte{0} &&
                           std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

}  // namespace tracklfs
