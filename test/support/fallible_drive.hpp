#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "base/random.hpp"
#include "device/memory_device.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {

// A drive in memory that keeps no promise beyond those of BlockDevice: a write is safe once a later
// flush has completed or, if it asked for FUA, once it has completed itself. Requests can also be
// made to go wrong. It takes no time; put a SimDevice in front of it for that.
class FallibleDrive final : public BlockDevice {
 public:
  enum class Fate {
    kDone,
    kFailed,       // a write may have reached the medium; a flush drops what the cache held
    kLost,         // a write reports success, and does nothing
    kMisdirected,  // a write reports success, and lands somewhere else
  };
  // Both are called with no lock held. Set them while the drive is idle.
  using FateChooser = std::function<Fate(const IoRequest&)>;
  using WriteObserver = std::function<void(const IoRequest&)>;

  explicit FallibleDrive(const MemoryDevice& contents);

  void choose_fates(FateChooser chooser) { chooser_ = std::move(chooser); }
  // Told of each write while it is in flight.
  void observe_writes(WriteObserver observer) { observer_ = std::move(observer); }

  // The drive as a power cut now might leave it: with any of the sectors that are not yet safe.
  // With `tears`, one of those was under the head, and cannot be read until it is written again.
  std::unique_ptr<FallibleDrive> after_power_cut(Random& random, bool tears = false) const;
  // The drive as it is when only its user dies: what was not safe still is not.
  std::unique_ptr<FallibleDrive> after_process_death() const;
  // As a partition is made shorter. Cached writes that reach beyond its end are lost.
  void cut_to(uint64_t bytes);
  // What reads return.
  const MemoryDevice& contents() const { return visible_; }
  // The first sector of each physical one that fails to be read, in order.
  std::vector<Sector> torn_sectors() const;

  const DeviceInfo& info() const override { return visible_.info(); }
  void submit(IoRequest& request) override;
  void wait(IoRequest& request) override;
  bool discard(Extent extent) override;

 private:
  struct CachedWrite {
    uint64_t offset = 0;
    std::shared_ptr<const std::vector<std::byte>> bytes;
    const IoRequest* in_flight = nullptr;
    uint64_t completed_at = 0;  // in ticks of completions_
    bool abandoned = false;     // it failed, and a flush has completed since, so it cannot tear
  };
  using Cache = std::list<CachedWrite>;  // the oldest first

  void accept_write(const IoRequest& request, Fate fate);
  Cache::iterator make_safe(Cache::iterator write);
  void supersede(Cache::iterator end, uint64_t offset, Bytes bytes);
  bool is_cached(uint64_t offset) const;
  bool reaches_torn_sector(Extent extent) const;
  void mend_torn_sectors(uint64_t offset, uint64_t length);

  FateChooser chooser_;
  WriteObserver observer_;

  mutable std::mutex mutex_;
  MemoryDevice visible_;
  MemoryDevice medium_;
  Cache cache_;
  std::set<uint64_t> torn_;  // offsets of physical sectors on the medium
  uint64_t completions_ = 0;
  std::map<const IoRequest*, uint64_t> flushes_;  // in flight, with the completions that they cover
};

}  // namespace tracklfs::test
