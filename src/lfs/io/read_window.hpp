#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "base/aligned_buffer.hpp"
#include "device/block_device.hpp"

namespace tracklfs::lfs {

class ArmScheduler;

// Sectors that a reader will want soon.
struct AheadRequest {
  Extent extent;
  bool is_lone_track = false;           // most of a track, and no part of a run of them
  std::optional<Sector> last_wanted{};  // by the reader, if that is not the end of the extent
  std::vector<Extent> pieces{};         // in order; if there are any, the rest is not kept
};

// One read request, which any number of threads may wait for.
class ReadWindow {
 public:
  ReadWindow(ArmScheduler& device, const AheadRequest& wanted);
  ReadWindow(const ReadWindow&) = delete;
  ReadWindow& operator=(const ReadWindow&) = delete;
  ~ReadWindow();

  Extent extent() const { return extent_; }
  bool holds(Extent part) const { return offset_of(part).has_value(); }
  // A reader that takes this part will not look for the window again.
  bool ends_with(Extent part) const { return part.contains(last_wanted_); }
  // What it takes once it is finished.
  uint64_t memory_bytes() const;

  // Without this, the read happens when its bytes are first wanted.
  void submit(bool is_lone_track = false);
  void finish();
  // Of a part that it holds. Empty if the read failed.
  Bytes bytes(Extent part);

 private:
  struct Piece {
    Extent extent;
    uint64_t offset;  // in the buffer
  };

  std::optional<uint64_t> offset_of(Extent part) const;
  void prepare();
  void keep_only_pieces();

  ArmScheduler& device_;
  const Extent extent_;
  const Sector last_wanted_;
  std::vector<Piece> pieces_;  // none if it keeps everything
  uint64_t kept_bytes_ = 0;
  AlignedBuffer buffer_;
  device::IoRequest request_;
  bool in_flight_ = false;
  std::once_flag started_;
  std::once_flag finished_;
};

}  // namespace tracklfs::lfs
