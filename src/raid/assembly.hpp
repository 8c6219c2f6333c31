// Making an array from drives: a new one, or one that their labels describe.
#pragma once

#include "geom/track_map.hpp"
#include "raid/array.hpp"

namespace tracklfs::raid {

struct NewMember {
  Drive drive;
  geom::TrackMap tracks;  // empty where nothing rotates
};

struct ArrayOptions {
  Uuid uuid{};
  uint64_t mirrored_bytes = 0;
  uint64_t fixed_chunk_bytes = 0;  // where no tracks are known; 0 to suit the members' size
  std::optional<uint64_t> seed;    // for the identities
  Level level = Level::kRaid5;
  uint32_t label_version = kLabelVersion;  // 1 lays it out as the first release did
};

// All that an array will be. Making it writes nothing.
struct ArrayPlan {
  ArrayLabel label;
  StripeMap map;
  std::vector<Drive> drives;
  double lost_share = 0;               // of the smallest member, to unequal tracks
  std::vector<double> aligned_shares;  // of each member's chunks, which lie on one known track

  device::DeviceInfo info() const;
};

ArrayPlan plan_array(const std::vector<NewMember>& members, const ArrayOptions& options);

// Overwrites the drives.
std::unique_ptr<Array> create_array(const ArrayPlan& plan);

// Takes the drives in any order. With `degraded`, members that can be spared may be absent, and a
// drive that is stale, foreign or too small is left out with a warning; otherwise that is an error,
// which names it and the `unopened` drives' troubles too. A mirror's stale member that can catch up
// is no error: see MemberSet::returning(). Members that were written apart always are. Writes
// nothing but to mend a damaged stripe map.
std::unique_ptr<Array> assemble_array(const std::vector<Drive>& drives, bool degraded,
                                      std::vector<std::string> unopened = {});

// Throws the advice for two drives that were written apart.
[[noreturn]] void refuse_halves(std::string_view left, std::string_view right);

// Whether `label` is that of a member that the mirror has gone on without, and which holds nothing
// that the mirror lacks.
bool can_catch_up(const MemberLabel& label, const ArrayLabel& newest);

// Throws unless the drive can be written in blocks.
void require_fit_for_array(const device::BlockDevice& drive);

}  // namespace tracklfs::raid
