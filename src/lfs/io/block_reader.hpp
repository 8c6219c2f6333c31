#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "base/aligned_buffer.hpp"
#include "base/clock.hpp"
#include "device/block_device.hpp"
#include "lfs/format/pointer.hpp"
#include "lfs/format/superblock.hpp"
#include "lfs/io/read_around.hpp"
#include "lfs/io/window_cache.hpp"

namespace tracklfs::lfs {

// A block to read, or the part of it from `skip_bytes` on. Of a packed one, the stored bytes.
struct BlockRead {
  Location location;
  MutableBytes out;
  size_t skip_bytes = 0;
  bool intact = false;      // the result; `out` is untouched unless it is true
  bool read_ahead = false;  // it needed no request of its own
};

// Reads stored blocks and verifies them. It keeps a bounded set of read-ahead windows: raw runs of
// sectors, from which a block is taken only if it matches its checksum. Safe from any thread.
class BlockReader {
 public:
  // Blocks that were written together, like a directory's small files, are often read together.
  enum class Neighbours { kUnrelated, kRelated };
  // Gets a block from elsewhere when it cannot be read where it should be. Null if it cannot.
  using Fallback = std::function<std::shared_ptr<Block>(const Location&)>;

  // Rings `first_window` when it keeps a window and had none.
  BlockReader(ArmScheduler& device, Clock& clock, Extent segment_area, uint64_t window_budget_bytes,
              Signal& first_window);

  // Before the first read.
  void fall_back_on(Fallback fallback) { fallback_ = std::move(fallback); }

  // After the volume has been resized.
  void set_end(Sector end) { area_end_ = end; }

  // Merges adjacent blocks into requests, and has them all in flight at once.
  void read(std::span<BlockRead> blocks, Neighbours neighbours = Neighbours::kUnrelated);
  // One request for all of them and the gaps between, and no second try. False if it failed.
  bool read_together(std::span<BlockRead> blocks);
  // None if it is damaged.
  std::shared_ptr<Block> read(const Location& location);
  // The same, from the device itself and without the fallback.
  std::shared_ptr<Block> read_copy(const Location& location);

  // Starts to read, and returns.
  void read_ahead(const AheadRequest& request);
  // Reads these in order, a few at a time, and returns when they are all in memory. The group's
  // earlier windows are given up.
  void gather(std::span<const AheadRequest> requests, WindowCache::Group group,
              uint64_t in_flight_bytes);
  // Whether reading ahead has covered `extent`, and that is still in memory.
  bool holds(Extent extent) { return windows_.holds(extent); }
  // The sectors have been rewritten.
  void forget(Extent extent) { windows_.forget(extent); }

  uint64_t window_budget_bytes() const { return windows_.budget_bytes(); }
  void set_window_demand(uint64_t bytes) { windows_.set_demand(bytes); }
  void drop_unused_windows() { windows_.drop_unused(); }
  uint64_t window_bytes() const { return windows_.bytes(); }
  // When it last turned to the device.
  TimePoint last_read() const { return last_read_; }

 private:
  Extent area() const { return {area_start_, area_end_.load() - area_start_}; }
  WindowRef start_window(const AheadRequest& request);
  void read_around_if_near(Extent extent);
  bool read_alone(BlockRead& block);
  bool read_fallback(BlockRead& block);

  ArmScheduler& device_;
  Clock& clock_;
  const Sector area_start_;
  std::atomic<Sector> area_end_;
  WindowCache windows_;
  Fallback fallback_;
  std::atomic<TimePoint> last_read_{};

  std::mutex mutex_;
  ReadAround read_around_;
};

}  // namespace tracklfs::lfs
