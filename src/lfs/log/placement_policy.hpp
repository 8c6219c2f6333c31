// Which log head a block of data goes to.
#pragma once

#include <optional>

#include "lfs/format/pointer.hpp"

namespace tracklfs::lfs {

inline constexpr unsigned kMaxDataHeads = 5;

// A head's number is also the temperature that its segments record.
enum class HeadId : uint8_t {
  kFirstData = 0,  // the hottest
  kMetadata = 16,
  kFastBand = 17,
  kTwinned = 18,  // writes to a pair of segments
  kFirstStream = 32,
};

constexpr HeadId data_head(unsigned number) {
  return static_cast<HeadId>(number);
}

struct Arrival {
  enum class Cause { kNew, kOverwrite, kSurvivor };

  Cause cause = Cause::kNew;
  // In checkpoints: how long the overwritten version lived, or how old the survivor is.
  Generation age = 0;
  // The head that the overwritten version went to, where that is known without a read.
  std::optional<HeadId> origin;
};

// Called with the volume's lock held.
class PlacementPolicy {
 public:
  virtual ~PlacementPolicy() = default;

  // Below kMaxDataHeads.
  virtual unsigned head_for(const Arrival& arrival) = 0;
  // Whether each large file that is growing gets a head of its own.
  virtual bool separates_streams() const = 0;
};

}  // namespace tracklfs::lfs
