#include "support/fallible_drive.hpp"

#include <algorithm>

namespace tracklfs::test {
namespace {

// Sectors chosen one by one would hardly ever leave a request whole, or wholly out.
double draw_surviving_share(Random& random, uint64_t style) {
  switch (style) {
    case 0:
      return 0;
    case 1:
      return 1;
    case 2:
      return random.chance(0.5) ? 1 : 0;
    case 3:
      return random.chance(0.7) ? 1 : random.fraction();
    case 4:
      return 0.97;
    default:
      return random.fraction();
  }
}

}  // namespace

FallibleDrive::FallibleDrive(const MemoryDevice& contents)
    : visible_(contents), medium_(contents) {}

void FallibleDrive::submit(IoRequest& request) {
  const Fate fate = chooser_ ? chooser_(request) : Fate::kDone;
  request.submitted = system_clock().now();
  request.completed = request.submitted;
  request.error = refusal(info(), request);
  if (request.error != 0) {
    return;
  }
  request.error = fate == Fate::kFailed ? EIO : 0;
  if (request.kind == IoRequest::Kind::kWrite) {
    accept_write(request, fate);
    if (observer_) {
      observer_(request);
    }
    return;
  }
  const std::lock_guard lock(mutex_);
  if (request.kind == IoRequest::Kind::kRead && fate != Fate::kFailed) {
    if (reaches_torn_sector(request.extent())) {
      request.error = EIO;
    } else {
      visible_.peek(byte_offset(request.start), request.data);
    }
  } else if (request.kind == IoRequest::Kind::kFlush && fate == Fate::kFailed) {
    std::erase_if(cache_, [](const CachedWrite& write) { return write.in_flight == nullptr; });
  } else if (request.kind == IoRequest::Kind::kFlush) {
    flushes_[&request] = completions_;
  }
}

void FallibleDrive::accept_write(const IoRequest& request, Fate fate) {
  if (fate == Fate::kLost) {
    return;
  }
  const std::lock_guard lock(mutex_);
  uint64_t offset = byte_offset(request.start);
  if (fate == Fate::kMisdirected) {
    const uint64_t places = info().size_bytes - request.data.size() + 1;
    offset = round_down(Random(offset + completions_).below(places), info().physical_sector_bytes);
  }
  visible_.poke(offset, request.data);
  cache_.push_back(
      {offset, std::make_shared<std::vector<std::byte>>(request.data.begin(), request.data.end()),
       &request});
}

void FallibleDrive::wait(IoRequest& request) {
  const std::lock_guard lock(mutex_);
  if (const auto flush = flushes_.extract(&request)) {
    for (auto write = cache_.begin(); write != cache_.end();) {
      const bool covered = write->in_flight == nullptr && write->completed_at <= flush.mapped();
      write->abandoned = write->completed_at == UINT64_MAX;
      write = covered ? make_safe(write) : std::next(write);
    }
    return;
  }
  const auto write = std::ranges::find(cache_, &request, &CachedWrite::in_flight);
  if (write == cache_.end()) {
    return;
  }
  write->in_flight = nullptr;
  write->completed_at = request.error == 0 ? ++completions_ : UINT64_MAX;
  if (request.durable && request.error == 0) {
    make_safe(write);
  }
}

FallibleDrive::Cache::iterator FallibleDrive::make_safe(Cache::iterator write) {
  medium_.poke(write->offset, *write->bytes);
  mend_torn_sectors(write->offset, write->bytes->size());
  supersede(write, write->offset, *write->bytes);
  return cache_.erase(write);
}

// The writes before `end` can no longer bring older contents back to these bytes.
void FallibleDrive::supersede(Cache::iterator end, uint64_t offset, Bytes bytes) {
  for (auto older = cache_.begin(); older != end; ++older) {
    const uint64_t from = std::max(offset, older->offset);
    const uint64_t to = std::min(offset + bytes.size(), older->offset + older->bytes->size());
    if (from < to) {
      auto patched = std::make_shared<std::vector<std::byte>>(*older->bytes);
      copy_bytes(MutableBytes(*patched).subspan(from - older->offset),
                 bytes.subspan(from - offset, to - from));
      older->bytes = std::move(patched);
    }
  }
}

bool FallibleDrive::is_cached(uint64_t offset) const {
  return std::ranges::any_of(cache_, [&](const CachedWrite& write) {
    return write.offset <= offset &&
           offset + info().physical_sector_bytes <= write.offset + write.bytes->size();
  });
}

bool FallibleDrive::reaches_torn_sector(Extent extent) const {
  return std::any_of(
      torn_.lower_bound(round_down(byte_offset(extent.start), info().physical_sector_bytes)),
      torn_.lower_bound(byte_offset(extent.end())),
      [this](uint64_t offset) { return !is_cached(offset); });
}

void FallibleDrive::mend_torn_sectors(uint64_t offset, uint64_t length) {
  std::erase_if(torn_, [&](uint64_t torn) {
    return offset <= torn && torn + info().physical_sector_bytes <= offset + length;
  });
}

void FallibleDrive::cut_to(uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  visible_.use_size(bytes);
  medium_.use_size(bytes);
  std::erase_if(
      cache_, [&](const CachedWrite& write) { return write.offset + write.bytes->size() > bytes; });
}

std::vector<Sector> FallibleDrive::torn_sectors() const {
  const std::lock_guard lock(mutex_);
  std::vector<Sector> sectors;
  for (const uint64_t offset : torn_) {
    if (!is_cached(offset)) {
      sectors.push_back(sector_at(offset));
    }
  }
  return sectors;
}

// It takes effect at once, which is the worst that can happen to data that was still needed.
bool FallibleDrive::discard(Extent extent) {
  const std::lock_guard lock(mutex_);
  return visible_.discard(extent) && medium_.discard(extent);
}

std::unique_ptr<FallibleDrive> FallibleDrive::after_power_cut(Random& random, bool tears) const {
  static constexpr uint64_t kStyles = 6;
  const std::lock_guard lock(mutex_);
  const uint64_t physical = info().physical_sector_bytes;
  const uint64_t style = random.below(kStyles);
  MemoryDevice left(medium_);
  for (const CachedWrite& write : cache_) {
    const double share = draw_surviving_share(random, style);
    const uint64_t end = write.offset + write.bytes->size();
    for (uint64_t sector = round_down(write.offset, physical); sector < end; sector += physical) {
      const uint64_t from = std::max(sector, write.offset);
      const uint64_t length = std::min(sector + physical, end) - from;
      if (random.chance(share)) {
        left.poke(from, Bytes(*write.bytes).subspan(from - write.offset, length));
      } else if (length < physical && share > 0) {
        // The drive was rewriting the whole physical sector, neighbours and all.
        std::vector<std::byte> noise(physical);
        random.fill(noise);
        left.poke(sector, noise);
      }
    }
  }
  auto drive = std::make_unique<FallibleDrive>(left);
  drive->torn_ = torn_;
  if (tears && !cache_.empty()) {
    const CachedWrite& write =
        *std::next(cache_.begin(), static_cast<ptrdiff_t>(random.below(cache_.size())));
    const uint64_t torn = round_down(write.offset + random.below(write.bytes->size()), physical);
    if (!write.abandoned) {
      drive->torn_.insert(torn);
    }
  }
  return drive;
}

std::unique_ptr<FallibleDrive> FallibleDrive::after_process_death() const {
  const std::lock_guard lock(mutex_);
  auto drive = std::make_unique<FallibleDrive>(medium_);
  drive->torn_ = torn_;
  for (const CachedWrite& write : cache_) {
    drive->visible_.poke(write.offset, *write.bytes);
    drive->cache_.push_back({write.offset, write.bytes});
  }
  return drive;
}

}  // namespace tracklfs::test
