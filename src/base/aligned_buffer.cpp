#include "base/aligned_buffer.hpp"

#include <new>

#include "base/units.hpp"

namespace lfs {

AlignedBuffer::AlignedBuffer(size_t size)
    : memory_(
          static_cast<std::byte*>(std::aligned_alloc(kBlockBytes, round_up(size, kBlockBytes)))),
      size_(size) {
  if (!memory_ && size > 0) {
    throw std::bad_alloc();
  }
}

AlignedBuffer AlignedBuffer::zeroed(size_t size) {
  AlignedBuffer buffer(size);
  zero_bytes(buffer.bytes());
  return buffer;
}

}  // namespace lfs
