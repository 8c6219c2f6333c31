#include "journal/write_timer.hpp"

namespace lfs {

WriteTimer::WriteTimer(BlockDevice& mirror, Clock& clock, const RegionLayout& layout)
    : mirror_(mirror),
      clock_(clock),
      layout_(layout),
      zeros_(AlignedBuffer::zeroed(std::max(kBlockBytes, layout.unit_bytes()))) {}

TimePoint WriteTimer::write(Extent extent) {
  invariant(layout_.commits.contains(extent), "timing writes stay in the commit area");
  const Bytes data = zeros_.bytes().first(extent.bytes());
  if (method_ == DurableWrite::kForcedUnitAccess) {
    mirror_.write_durably(extent.start, data);
  } else {
    mirror_.write(extent.start, data);
    mirror_.flush();
  }
  written_bytes_ += data.size();
  return clock_.now();
}

}  // namespace lfs
