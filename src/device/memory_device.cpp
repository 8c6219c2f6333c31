#include "device/memory_device.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <utility>

namespace tracklfs::device {
namespace {

constexpr uint64_t kPagesPerChunk = 256;

uint64_t fresh_mark() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

// Calls visit(offset, length) for each part of the range that lies within one page.
template <typename Visit>
void split_at_pages(uint64_t offset, uint64_t length, Visit visit) {
  for (const uint64_t end = offset + length; offset < end;) {
    const uint64_t piece = std::min(end - offset, kBlockBytes - offset % kBlockBytes);
    visit(offset, piece);
    offset += piece;
  }
}

}  // namespace

struct MemoryDevice::Page {
  uint64_t mark = 0;
  std::array<std::byte, kBlockBytes> bytes{};
};

struct MemoryDevice::Chunk {
  uint64_t mark = 0;
  std::array<std::shared_ptr<Page>, kPagesPerChunk> pages;
};

MemoryDevice::MemoryDevice(uint64_t size_bytes, uint64_t sector_bytes, std::byte blank)
    : MemoryDevice(DeviceInfo{.name = "memory",
                              .size_bytes = round_down(size_bytes, sector_bytes),
                              .logical_sector_bytes = sector_bytes,
                              .physical_sector_bytes = sector_bytes,
                              .write_granule_bytes = sector_bytes},
                   blank) {}

MemoryDevice::MemoryDevice(DeviceInfo info, std::byte blank)
    : info_(std::move(info)), blank_page_(kBlockBytes, blank), mark_(fresh_mark()) {}

MemoryDevice::MemoryDevice(const MemoryDevice& other)
    : MemoryDevice(other.info_, other.blank_page_.front()) {
  const std::lock_guard lock(other.mutex_);
  chunks_ = other.chunks_;
  other.mark_ = fresh_mark();
}

void MemoryDevice::submit(IoRequest& request) {
  request.submitted = system_clock().now();
  request.completed = request.submitted;
  request.error = refusal(info_, request);
  if (request.error != 0) {
    return;
  }
  if (request.kind == IoRequest::Kind::kRead) {
    peek(byte_offset(request.start), request.data);
  } else if (request.kind == IoRequest::Kind::kWrite) {
    poke(byte_offset(request.start), request.data);
  }
}

bool MemoryDevice::discard(Extent extent) {
  if (info_.read_only || !info_.whole().contains(extent)) {
    return false;
  }
  constexpr uint64_t kChunkBytes = kPagesPerChunk * kBlockBytes;
  const uint64_t begin = byte_offset(extent.start);
  const uint64_t end = byte_offset(extent.end());
  const std::lock_guard lock(mutex_);
  auto chunk = chunks_.lower_bound(begin / kChunkBytes);
  while (chunk != chunks_.end() && chunk->first * kChunkBytes < end) {
    const uint64_t from = std::max(begin, chunk->first * kChunkBytes);
    const uint64_t to = std::min(end, (chunk->first + 1) * kChunkBytes);
    if (to - from == kChunkBytes) {
      chunk = chunks_.erase(chunk);
      continue;
    }
    split_at_pages(from, to - from, [&](uint64_t offset, uint64_t length) {
      store(offset, Bytes(blank_page_).first(length));
    });
    ++chunk;
  }
  return true;
}

void MemoryDevice::peek(uint64_t offset, MutableBytes data) const {
  invariant(offset + data.size() <= info_.size_bytes, "the bytes are inside the device");
  const std::lock_guard lock(mutex_);
  split_at_pages(offset, data.size(), [&](uint64_t at, uint64_t length) {
    const Page* page = find_page(at / kBlockBytes);
    const Bytes source = page != nullptr ? Bytes(page->bytes) : Bytes(blank_page_);
    // Knowing the bound, g++ would inline memcpy as a string instruction, which is far slower.
    std::memmove(&data[at - offset], &source[at % kBlockBytes], length);
  });
}

void MemoryDevice::poke(uint64_t offset, Bytes data) {
  invariant(offset + data.size() <= info_.size_bytes, "the bytes are inside the device");
  const std::lock_guard lock(mutex_);
  split_at_pages(offset, data.size(), [&](uint64_t at, uint64_t length) {
    store(at, data.subspan(at - offset, length));
  });
}

std::vector<Extent> MemoryDevice::stored_extents() const {
  const std::lock_guard lock(mutex_);
  std::vector<Extent> extents;
  for (const auto& [number, chunk] : chunks_) {
    for (uint64_t slot = 0; slot < kPagesPerChunk; ++slot) {
      if (!chunk->pages[slot]) {
        continue;
      }
      const Sector start{(number * kPagesPerChunk + slot) * kSectorsPerBlock};
      if (extents.empty() || extents.back().end() != start) {
        extents.push_back({start, 0});
      }
      extents.back().sectors += std::min(kSectorsPerBlock, info_.whole().end() - start);
    }
  }
  return extents;
}

const MemoryDevice::Page* MemoryDevice::find_page(uint64_t index) const {
  const auto chunk = chunks_.find(index / kPagesPerChunk);
  return chunk == chunks_.end() ? nullptr : chunk->second->pages[index % kPagesPerChunk].get();
}

std::shared_ptr<MemoryDevice::Page>& MemoryDevice::own_slot(uint64_t index) {
  std::shared_ptr<Chunk>& chunk = chunks_[index / kPagesPerChunk];
  if (!chunk || chunk->mark != mark_) {
    chunk = chunk ? std::make_shared<Chunk>(*chunk) : std::make_shared<Chunk>();
    chunk->mark = mark_;
  }
  return chunk->pages[index % kPagesPerChunk];
}

void MemoryDevice::store(uint64_t offset, Bytes piece) {
  const uint64_t index = offset / kBlockBytes;
  const bool blank = std::memcmp(piece.data(), blank_page_.data(), piece.size()) == 0;
  if (blank && find_page(index) == nullptr) {
    return;
  }
  std::shared_ptr<Page>& page = own_slot(index);
  if (blank && piece.size() == kBlockBytes) {
    page.reset();
    return;
  }
  if (!page || page->mark != mark_) {
    const std::shared_ptr<Page> old = std::exchange(page, std::make_shared<Page>());
    copy_bytes(page->bytes, old ? Bytes(old->bytes) : Bytes(blank_page_));
    page->mark = mark_;
  }
  std::memmove(&page->bytes[offset % kBlockBytes], piece.data(), piece.size());
}

}  // namespace tracklfs::device
