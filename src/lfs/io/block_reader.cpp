#include "lfs/io/block_reader.hpp"

#include <algorithm>
#include <ranges>

#include "base/buffer_pool.hpp"
#include "base/crc32c.hpp"
#include "lfs/io/arm_scheduler.hpp"
#include "lfs/io/heal_block.hpp"
#include "lfs/io/merged_reads.hpp"

namespace tracklfs::lfs {
namespace {

constexpr ReadMerging kMerging{.max_gap_bytes = 32 * kKiB, .max_read_bytes = 4 * kMiB};
constexpr uint64_t kNeighbourhoodSectors = kMiB / kSectorBytes;
// Fills a drive's queue, and is all that a first commit would have to wait for.
constexpr size_t kMaxGatheredAtOnce = 32;

bool deliver(BlockRead& block, Bytes bytes) {
  block.intact = !bytes.empty() && crc32c(bytes) == block.location.checksum;
  if (block.intact) {
    copy_bytes(block.out,
               bytes.subspan(block.skip_bytes, std::min(block.out.size(), bytes.size())));
  }
  return block.intact;
}

}  // namespace

BlockReader::BlockReader(ArmScheduler& device, Clock& clock, Extent segment_area,
                         uint64_t window_budget_bytes, Signal& first_window)
    : device_(device),
      clock_(clock),
      area_start_(segment_area.start),
      area_end_(segment_area.end()),
      windows_(window_budget_bytes, first_window) {}

WindowRef BlockReader::start_window(const AheadRequest& request) {
  last_read_ = clock_.now();
  return std::make_shared<ReadWindow>(device_, request);
}

void BlockReader::read_ahead(const AheadRequest& request) {
  if (area().contains(request.extent) && !holds(request.extent)) {
    // Submitting may wait for the arm, and other readers must find the window meanwhile.
    const WindowRef window = start_window(request);
    windows_.keep(window);
    window->submit(request.is_lone_track);
  }
}

void BlockReader::gather(std::span<const AheadRequest> requests, WindowCache::Group group,
                         uint64_t in_flight_bytes) {
  windows_.spend(group);
  std::vector<WindowRef> windows;
  for (const AheadRequest& request : requests) {
    if (area().contains(request.extent)) {
      windows_.keep(windows.emplace_back(start_window(request)), group);
    }
  }
  uint64_t bytes = 0;
  for (size_t oldest = 0, next = 0; oldest < windows.size(); ++oldest) {
    for (; next < windows.size() && next - oldest < kMaxGatheredAtOnce &&
           (next == oldest || bytes + windows[next]->extent().bytes() <= in_flight_bytes);
         ++next) {
      bytes += windows[next]->extent().bytes();
      windows[next]->submit();
    }
    windows[oldest]->finish();
    bytes -= windows[oldest]->extent().bytes();
    last_read_ = clock_.now();
  }
}

void BlockReader::read_around_if_near(Extent extent) {
  const uint64_t reach = std::min(kNeighbourhoodSectors, window_budget_bytes() / kSectorBytes / 8);
  std::unique_lock lock(mutex_);
  const std::optional<Extent> around = read_around_.plan(extent.start, reach);
  lock.unlock();
  if (!around) {
    return;
  }
  const Sector first = around->start;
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
    if (!current || !current->holds(extent)) {
      current = windows_.find(extent);
    }
    if (!current && missing.empty() && neighbours == Neighbours::kRelated) {
      read_around_if_near(extent);
      current = windows_.find(extent);
    }
    sources[slot] = current;
    blocks[slot].read_ahead = current != nullptr;
    if (!current) {
      missing.push_back(slot);
    } else if (neighbours == Neighbours::kUnrelated && current->ends_with(extent)) {
      windows_.spend(*current);
    }
  }

  if (neighbours == Neighbours::kRelated) {
    const std::lock_guard lock(mutex_);
    read_around_.note_hits(blocks.size() - missing.size());
  }

  const auto extent_of = [&](size_t slot) { return blocks[slot].location.extent; };
  for_each_merged_read(std::span(missing), extent_of, kMerging,
                       [&](Extent run, std::span<size_t> slots) {
                         const WindowRef window = start_window({run});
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

bool BlockReader::read_together(std::span<BlockRead> blocks) {
  auto sound = blocks | std::views::filter([&](const BlockRead& block) {
                 return block.location.is_block_in(area());
               });
  Sector start{UINT64_MAX};
  Sector end;
  for (const BlockRead& block : sound) {
    start = std::min(start, block.location.start());
    end = std::max(end, block.location.extent.end());
  }
  if (start >= end) {
    return false;
  }
  const Extent extent = Extent{start, end - start}.widened_to(device_.info().logical_sector_bytes);
  AlignedBuffer buffer(round_up(extent.bytes(), BufferPool::kHugePageBytes));
  auto request = device::IoRequest::read(extent.start, buffer.bytes().first(extent.bytes()));
  last_read_ = clock_.now();
  device_.execute(request);
  if (request.error != 0) {
    return false;
  }
  for (BlockRead& block : sound) {
    const Extent own = block.location.extent;
    deliver(block, buffer.bytes().subspan((own.start - extent.start) * kSectorBytes, own.bytes()));
  }
  return true;
}

// The larger read may have been stale, or have failed for another block's sake.
bool BlockReader::read_alone(BlockRead& block) {
  const Extent extent = block.location.extent;
  if (deliver(block, start_window({extent})->bytes(extent))) {
    return true;
  }
  if (const std::optional<AlignedBuffer> healed = heal_block(device_, block.location)) {
    deliver(block, healed->bytes());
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
