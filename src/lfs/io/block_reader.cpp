#include "lfs/io/block_reader.hpp"

#include <algorithm>
#include <atomic>

#include "base/crc32c.hpp"
#include "lfs/io/arm_scheduler.hpp"
#include "lfs/io/merged_reads.hpp"

namespace tracklfs::lfs {
namespace {

constexpr ReadMerging kMerging{.max_gap_bytes = 32 * kKiB, .max_read_bytes = 4 * kMiB};
constexpr uint64_t kNeighbourhoodSectors = kMiB / kSectorBytes;
constexpr size_t kRememberedMisses = 4;

bool deliver(BlockRead& block, Bytes bytes) {
  block.intact = !bytes.empty() && crc32c(bytes) == block.location.checksum;
  if (block.intact) {
    copy_bytes(block.out, bytes.subspan(block.skip_bytes, block.out.size()));
  }
  return block.intact;
}

}  // namespace

// One read request, which any number of threads may wait for.
class BlockReader::Window {
 public:
  Window(ArmScheduler& device, Extent extent)
      : device_(device),
        extent_(extent),
        buffer_(extent.bytes()),
        request_(device::IoRequest::read(extent.start, buffer_.bytes())) {}
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window() {
    if (submitted_) {
      finish();
    }
  }

  Extent extent() const { return extent_; }

  // Without this, the read happens when its bytes are first wanted.
  void submit(bool is_lone_track = false) {
    std::call_once(started_, [&] {
      is_lone_track ? device_.submit_track(request_) : device_.submit(request_);
      submitted_ = true;
    });
  }

  // Empty if the read failed.
  Bytes bytes(Extent part) {
    finish();
    if (request_.error != 0) {
      return {};
    }
    return request_.data.subspan((part.start - extent_.start) * kSectorBytes, part.bytes());
  }

  // True once a reader holds it for its last block, after which a stream will not look for it.
  std::atomic<bool> spent = false;

 private:
  void finish() {
    std::call_once(started_, [this] { device_.execute(request_); });
    if (submitted_) {
      std::call_once(finished_, [this] { device_.wait(request_); });
    }
  }

  ArmScheduler& device_;
  const Extent extent_;
  AlignedBuffer buffer_;
  device::IoRequest request_;
  bool submitted_ = false;
  std::once_flag started_;
  std::once_flag finished_;
};

BlockReader::BlockReader(ArmScheduler& device, Clock& clock, Extent segment_area,
                         uint64_t window_budget_bytes)
    : device_(device),
      clock_(clock),
      area_start_(segment_area.start),
      area_end_(segment_area.end()),
      window_budget_bytes_(window_budget_bytes) {}

BlockReader::WindowRef BlockReader::start_window(Extent extent) {
  extent = extent.widened_to(device_.info().logical_sector_bytes);
  last_read_ = clock_.now();
  return std::make_shared<Window>(device_, extent);
}

BlockReader::WindowRef BlockReader::find_window(Extent extent) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(
      windows_, [&](const WindowRef& window) { return window->extent().contains(extent); });
  if (found == windows_.end()) {
    return nullptr;
  }
  std::rotate(windows_.begin(), found, found + 1);
  return windows_.front();
}

void BlockReader::keep_window(WindowRef window) {
  std::vector<WindowRef> dropped;  // outlives the lock, as dropping one may wait for the device
  const std::lock_guard lock(mutex_);
  window_bytes_ += window->extent().bytes();
  windows_.push_front(std::move(window));
  while (windows_.size() > kMaxWindows ||
         (window_bytes_ > window_budget_bytes_ && windows_.size() > 2)) {
    const auto spent = std::find_if(windows_.rbegin(), windows_.rend(),
                                    [](const WindowRef& kept) { return kept->spent.load(); });
    const auto victim = spent == windows_.rend() ? windows_.end() - 1 : spent.base() - 1;
    window_bytes_ -= (*victim)->extent().bytes();
    dropped.push_back(std::move(*victim));
    windows_.erase(victim);
  }
}

void BlockReader::read_ahead(const AheadRequest& request) {
  const Extent extent = request.extent;
  if (area().contains(extent) && !find_window(extent)) {
    // Submitting may wait for the arm, and other readers must find the window meanwhile.
    const WindowRef window = start_window(extent);
    keep_window(window);
    window->submit(request.is_lone_track);
  }
}

void BlockReader::forget(Extent extent) {
  std::vector<WindowRef> dropped;
  const std::lock_guard lock(mutex_);
  std::erase_if(windows_, [&](const WindowRef& window) {
    if (!window->extent().overlaps(extent)) {
      return false;
    }
    window_bytes_ -= window->extent().bytes();
    dropped.push_back(window);
    return true;
  });
}

// A second miss in one place suggests that more will follow.
void BlockReader::read_around_if_near(Extent extent) {
  const uint64_t reach = std::min(kNeighbourhoodSectors, window_budget_bytes_ / kSectorBytes / 8);
  {
    const std::lock_guard lock(mutex_);
    const bool near = std::ranges::any_of(recent_misses_, [&](Sector earlier) {
      return std::max(earlier, extent.start) - std::min(earlier, extent.start) < reach;
    });
    recent_misses_.push_front(extent.start);
    recent_misses_.resize(std::min(recent_misses_.size(), kRememberedMisses));
    if (!near) {
      return;
    }
  }
  const Sector first{round_down(extent.start.value, reach)};
  const Sector start = std::max(first, area_start_);
  const Sector end = std::clamp(area().end(), start, std::max(first + reach, extent.end()));
  read_ahead({.extent = {start, end - start}});
}

void BlockReader::read(std::span<BlockRead> blocks, Neighbours neighbours) {
  std::vector<WindowRef> sources(blocks.size());
  std::vector<size_t> missing;
  WindowRef current;
  for (size_t slot = 0; slot < blocks.size(); ++slot) {
    if (!blocks[slot].location.is_block_in(area())) {
      continue;
    }
    const Extent extent = blocks[slot].location.extent;
    if (!current || !current->extent().contains(extent)) {
      current = find_window(extent);
    }
    if (!current && missing.empty() && neighbours == Neighbours::kRelated) {
      read_around_if_near(extent);
      current = find_window(extent);
    }
    sources[slot] = current;
    blocks[slot].read_ahead = current != nullptr;
    if (!current) {
      missing.push_back(slot);
    } else if (neighbours == Neighbours::kUnrelated &&
               extent.end() + kSectorsPerBlock > current->extent().end()) {
      current->spent = true;
    }
  }

  const auto extent_of = [&](size_t slot) { return blocks[slot].location.extent; };
  for_each_merged_read(std::span(missing), extent_of, kMerging,
                       [&](Extent run, std::span<size_t> slots) {
                         const WindowRef window = start_window(run);
                         if (slots.size() < missing.size()) {
                           window->submit();
                         }
                         for (const size_t slot : slots) {
                           sources[slot] = window;
                         }
                       });

  for (size_t slot = 0; slot < blocks.size(); ++slot) {
    const WindowRef& window = sources[slot];
    if (!window) {
      continue;
    }
    BlockRead& block = blocks[slot];
    if (deliver(block, window->bytes(extent_of(slot)))) {
      continue;
    }
    // A drive takes seconds over a bad sector, so where the fault is surely this block's, the
    // fallback comes before another try.
    const bool was_alone = !block.read_ahead && window->extent() == extent_of(slot);
    if (!(was_alone ? read_fallback(block) : read_alone(block))) {
      was_alone ? read_alone(block) : read_fallback(block);
    }
  }
}

// The larger read may have been stale, or have failed for another block's sake.
bool BlockReader::read_alone(BlockRead& block) {
  const Extent extent = block.location.extent;
  if (deliver(block, start_window(extent)->bytes(extent))) {
    return true;
  }
  AlignedBuffer buffer(kBlockBytes);
  const auto is_right = [&](Bytes bytes) { return crc32c(bytes) == block.location.checksum; };
  if (device_.heal(extent.start, buffer.bytes(), is_right)) {
    deliver(block, buffer.bytes());
    forget(extent);
  }
  return block.intact;
}

bool BlockReader::read_fallback(BlockRead& block) {
  const std::shared_ptr<Block> other = fallback_ ? fallback_(block.location) : nullptr;
  return other && deliver(block, *other);
}

std::shared_ptr<Block> BlockReader::read_copy(const Location& location) {
  auto contents = std::make_shared<Block>();
  BlockRead block{location, *contents};
  return location.is_block_in(area()) && read_alone(block) ? contents : nullptr;
}

std::shared_ptr<Block> BlockReader::read(const Location& location) {
  auto contents = std::make_shared<Block>();
  BlockRead block{location, *contents};
  read({&block, 1});
  return block.intact ? contents : nullptr;
}

}  // namespace tracklfs::lfs
