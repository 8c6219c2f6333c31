// The front of each member: two label slots, then the stripe map. From version 2 on, its end holds
// them again. docs/arrays.md has the bytes.
#pragma once

#include <array>

#include "base/aligned_buffer.hpp"
#include "base/uuid.hpp"
#include "device/block_device.hpp"
#include "raid/stripe_map.hpp"

namespace tracklfs::raid {

inline constexpr size_t kMinMembers = 3;
inline constexpr size_t kMaxMembers = 16;
inline constexpr size_t kMinMirrorMembers = 2;
inline constexpr size_t kMaxMirrorMembers = 3;
inline constexpr std::string_view kLabelMagic = "trackLFS-member\n";
inline constexpr uint32_t kLabelVersion = 2;
inline constexpr Sector kStripeMapStart = sector_at(128 * kKiB);
// A drive that became a member in place keeps this part of its volume right behind where it was,
// which no volume uses, and so has room for its labels.
inline constexpr Extent kMovedFront{Sector{0}, kMiB / kSectorBytes};

// Whether an array of that level may have so many members.
bool is_member_count(Level level, size_t count);

enum class MemberState : uint8_t {
  kActive = 1,
  kFailed = 2,      // absent, or dropped; what it holds is out of date
  kRebuilding = 3,  // it takes every write, but is not read
};

std::string_view to_string(MemberState state);

// What has gone wrong with a drive since it took its place, or since the counts were cleared.
struct ErrorCounts {
  // A few come of power cuts and of ordinary bad sectors.
  static constexpr uint64_t kMany = 32;

  uint64_t read_errors = 0;
  uint64_t write_errors = 0;
  uint64_t repaired_blocks = 0;

  uint64_t total() const { return read_errors + write_errors + repaired_blocks; }
  bool operator==(const ErrorCounts&) const = default;
};

// How to know the plan that a member keeps of its own chunks. Zeros if it follows the stripe map.
struct StoredPlan {
  uint32_t bytes = 0;
  uint32_t checksum = 0;
};

// What all members agree on. The copy with the highest epoch is the truth.
struct ArrayLabel {
  struct Member {
    uint64_t identity = 0;  // drawn anew whenever a drive takes this place
    MemberState state = MemberState::kActive;
    ErrorCounts counts;
    uint64_t left_epoch = 0;  // the last at which a drive that has left this place was in it
    StoredPlan plan;
  };

  // A drive that is being filled to take a member's place. It has had every write to that member.
  struct Successor {
    size_t member = 0;
    uint64_t identity = 0;
    Sector copied_until;  // it has all that is in use below this array address
  };

  Uuid uuid{};  // the volume's, which users can set
  uint64_t identity = 0;
  Sector mirror_start;  // where on each member the array's address 0 lies
  uint64_t mirrored_sectors = 0;
  uint32_t map_bytes = 0;
  uint32_t map_checksum = 0;

  uint64_t epoch = 0;
  Sector rebuilt_until;  // a rebuilding member has all that is in use below this array address
  std::vector<Member> members;

  uint32_t version = kLabelVersion;
  Level level = Level::kRaid5;
  // If not 0, the size of a mirror that was made of a single drive. It has no stripes.
  uint64_t in_place_sectors = 0;
  // A rebuilding member lacks only what was written in this generation of the volume, or later.
  uint32_t changed_since = 0;
  std::optional<Successor> successor;
  uint32_t stripes = 0;        // if not 0, a mirror has been resized to so many
  uint64_t next_identity = 0;  // if not 0, other members may have this one already

  // Where on each member an address of the mirrored part lies.
  Sector front(Sector address) const;
  // What its mount is known by, since the list of mounts names none of its members.
  std::string mount_tag() const;
};

struct MemberLabel {
  ArrayLabel array;
  size_t index = 0;

  // Whether its member has had every write that `newest` has. A crash while labels are being
  // written leaves some of them one epoch behind, with nothing acknowledged in between.
  bool is_current(const ArrayLabel& newest) const;
  // Whether its drive is the successor that `newest` names.
  bool is_successor(const ArrayLabel& newest) const;
};

// Whether each of two members of a mirror has been written without the other, so that neither
// holds all.
bool written_apart(const MemberLabel& left, const MemberLabel& right);

// The newest intact label. Throws if it is of a version that this release does not know. A copy
// at the drive's end does not count once its start has been given to something else.
std::optional<MemberLabel> read_label(device::BlockDevice& member);
// Whether there is a label of any version.
bool has_label(device::BlockDevice& member);
// Every slot, the far ones first.
std::vector<Sector> label_places(const device::BlockDevice& member);
// Durably. Does nothing to a drive that has none.
void erase_labels(device::BlockDevice& member);

// Whether it has labels at its end, and none at its start.
bool has_only_far_labels(device::BlockDevice& member);
// Writes those at the start, whatever lies there now.
void restore_labels(device::BlockDevice& member);

// Epochs take turns in the two slots, so that a torn label leaves the one before.
Sector label_slot(uint64_t epoch);
// Where the far copy of the map would lie. The far labels follow it.
Sector far_map_start(const device::BlockDevice& member, const ArrayLabel& label);
// What those take together.
uint64_t far_sectors_for(const ArrayLabel& label);
// Whether the member's chunks leave room for far copies of the labels and the map.
bool has_far_room(const device::BlockDevice& member, const MemberLabel& label,
                  const StripeMap& map);

// A label as it is to be written: in its slot, and in its far slot if the member has one.
struct LabelBlock {
  Sector slot;
  AlignedBuffer block;
};
std::vector<LabelBlock> encode_label(const device::BlockDevice& member, const MemberLabel& label,
                                     const StripeMap& map);

// Durably, in every slot.
void write_label(device::BlockDevice& member, const MemberLabel& label, const StripeMap& map);

// From either copy.
std::optional<StripeMap> read_stripe_map(device::BlockDevice& member, const ArrayLabel& label);
// Durably writes each copy that is not intact. Returns whether the one at the start was not.
bool mend_stripe_map(device::BlockDevice& member, const MemberLabel& label, const StripeMap& map);

// Makes a drive a member, durably: clears its front, and writes the map and both labels.
void enrol_member(device::BlockDevice& member, const MemberLabel& label, const StripeMap& map);

}  // namespace tracklfs::raid
