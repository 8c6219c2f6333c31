#include "lfs/store/idle_cache.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/crc32c.hpp"
#include "base/log.hpp"
#include "lfs/store/block_cache.hpp"

namespace tracklfs::lfs {
namespace {

constexpr size_t kSlotsAdvisedAtOnce = 256;

uint64_t memory_page_bytes() {
  return static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
}

}  // namespace

IdleCache::IdleCache(uint64_t bytes) : sets_(bytes / kBlockBytes / kWays) {
  if (sets_ == 0) {
    return;
  }
  void* memory = mmap(nullptr, mapped_bytes(), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) {
    log(Severity::kWarning, "metadata cannot use idle memory: {}; cache= sets a larger cache",
        error_text(errno));
    sets_ = 0;
    return;
  }
  madvise(memory, mapped_bytes(), MADV_NOHUGEPAGE);
  blocks_ = static_cast<Block*>(memory);
  tags_ = reinterpret_cast<uint64_t*>(blocks_ + capacity());
}

IdleCache::~IdleCache() {
  if (blocks_ != nullptr) {
    munmap(blocks_, mapped_bytes());
  }
}

std::optional<uint64_t> IdleCache::slot_with(Sector sector, uint64_t tag) {
  if (sets_ == 0 || sector.value == kEmpty || (size_ == 0 && tag != kEmpty)) {
    return std::nullopt;
  }
  const uint64_t* set = &tag_of(slot_of(sector, 0));
  const uint64_t way = std::find(set, set + kWays, tag) - set;
  return way < kWays ? std::optional(slot_of(sector, way)) : std::nullopt;
}

void IdleCache::retag(uint64_t slot, uint64_t tag) {
  size_ -= std::exchange(tag_of(slot), tag) != kEmpty ? 1 : 0;
  size_ += tag != kEmpty ? 1 : 0;
  changed_.push_back(slot);
  if (changed_.size() >= kSlotsAdvisedAtOnce) {
    advise_kernel();
  }
}

// Writing to a page takes it back from the kernel, so it is offered again. Emptied ones go at once.
void IdleCache::advise_kernel() {
  const uint64_t page = memory_page_bytes();
  const auto advise = [&](uint64_t start, uint64_t end, int advice) {
    if (start < end) {
      madvise(reinterpret_cast<std::byte*>(blocks_) + start, end - start, advice);
    }
  };
  std::ranges::sort(changed_);
  for (auto next = changed_.begin(); next != changed_.end();) {
    const uint64_t first = *next;
    const bool is_empty = tag_of(first) == kEmpty;
    uint64_t last = first;
    while (next != changed_.end() && *next <= last + 1 && (tag_of(*next) == kEmpty) == is_empty) {
      last = *next++;
    }
    const uint64_t start = first * kBlockBytes;
    const uint64_t end = (last + 1) * kBlockBytes;
    if (is_empty) {
      advise(round_up(start, page), round_down(end, page), MADV_DONTNEED);
    } else {
      // A page that is larger than a block may reach the tags, which must stay.
      advise(round_down(start, page),
             std::min(round_up(end, page), round_down(capacity() * kBlockBytes, page)), MADV_FREE);
    }
  }
  changed_.clear();
}

void IdleCache::put(const Location& location, const Block& block) {
  const Sector sector = location.start();
  // A block that came from here has its slot still, but the kernel may have taken the page.
  const std::optional<uint64_t> own = slot_with(sector, sector.value);
  if (sets_ == 0 || (own && std::memcmp(&blocks_[*own], &block, kBlockBytes) == 0)) {
    return;
  }
  const uint64_t slot =
      own ? *own : slot_with(sector, kEmpty).value_or(slot_of(sector, ++replaced_ % kWays));
  blocks_[slot] = block;
  retag(slot, sector.value);
}

std::shared_ptr<Block> IdleCache::find(const Location& location) {
  const std::optional<uint64_t> slot = slot_with(location.start(), location.start().value);
  if (!slot || location.extent.sectors != kSectorsPerBlock) {
    return nullptr;
  }
  // The page may go at any moment, so it is the copy that is verified.
  std::shared_ptr<Block> block = allocate_block();
  *block = blocks_[*slot];
  if (crc32c(*block) != location.checksum) {
    retag(*slot, kEmpty);
    return nullptr;
  }
  return block;
}

void IdleCache::erase(Sector sector) {
  if (const std::optional<uint64_t> slot = slot_with(sector, sector.value)) {
    retag(*slot, kEmpty);
  }
}

uint64_t IdleCache::resident_bytes() const {
  // The kernel keeps the process from mapping memory while it looks.
  static constexpr uint64_t kStepBytes = 64 * kMiB;
  const uint64_t page = memory_page_bytes();
  const uint64_t bytes = capacity() * kBlockBytes;
  uint64_t resident = 0;
  for (uint64_t offset = 0; offset < bytes; offset += kStepBytes) {
    std::vector<unsigned char> pages(std::min(kStepBytes, bytes - offset) / page);
    mincore(reinterpret_cast<std::byte*>(blocks_) + offset, pages.size() * page, pages.data());
    resident += all_zero(std::as_bytes(std::span(pages)))
                    ? 0
                    : std::ranges::count_if(pages, [](unsigned char bits) { return bits & 1; });
  }
  return resident * page;
}

}  // namespace tracklfs::lfs
