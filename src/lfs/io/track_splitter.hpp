#pragma once

#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "device/block_device.hpp"
#include "lfs/io/cost_meter.hpp"
#include "lfs/io/split_trial.hpp"

namespace tracklfs::lfs {

// Gives a request that went in parts their times and their first error. All must have finished.
void complete_from_parts(device::IoRequest& request, std::span<const device::IoRequest> parts);

// Makes a track cost one revolution on a drive without zero-latency access. Sent whole, a track
// waits half a revolution for its first sector. Queued in parts, it begins with whichever the head
// reaches first, since that is how a drive orders its queue. The parts must arrive while the drive
// is still busy: an idle one starts on the first that it is given.
//
// On an array, a part is whole rows, and so the same part of each member's track. Safe from any
// thread.
class TrackSplitter {
 public:
  enum class Way {
    kPlain,  // as any other request
    kWhole,  // timed, for comparison
    kParts,
  };

  TrackSplitter(device::BlockDevice& device, const CostMeter& meter)
      : device_(device), meter_(meter) {}

  // Whether `extent` gains from going in parts, within a track of this length. Zero is no track.
  static bool is_most_of_track(Extent extent, uint64_t track_sectors) {
    return track_sectors > 0 && 2 * extent.sectors >= track_sectors;
  }

  // For a read or write of most of one track, which the arm has to seek to.
  Way choose(const device::IoRequest& request);
  // As the device's. A request fails if any of its parts does.
  void submit(device::IoRequest& request, Way way);
  void wait(device::IoRequest& request);

  bool splitting_pays() const;

 private:
  uint64_t unit_bytes() const;
  uint64_t part_count(const device::IoRequest& request) const;
  std::vector<device::IoRequest> parts_of(const device::IoRequest& request) const;
  void learn_from(const device::IoRequest& request, bool split);

  device::BlockDevice& device_;
  const CostMeter& meter_;

  mutable std::mutex mutex_;
  // The parts of each request under way that is not plain; none if it went whole.
  std::map<const device::IoRequest*, std::vector<device::IoRequest>> under_way_;
  SplitTrial trial_;
  TimePoint last_completion_;
  bool caches_writes_ = false;  // so their times say nothing, and they follow the reads' verdict
};

}  // namespace tracklfs::lfs
