#include "raid/label.hpp"

#include <algorithm>

#include "base/crc32c.hpp"
#include "device/in_use_mark.hpp"

namespace tracklfs::raid {
namespace {

constexpr std::array<Sector, 2> kLabelSlots{Sector{0}, sector_at(64 * kKiB)};
// A volume that was on the drive alone keeps its superblocks and checkpoints within this.
constexpr uint64_t kClearedBytes = 3 * kMiB;
constexpr uint64_t kMaxMapBytes = 256 * kMiB;

struct StoredMember {
  le64 identity;
  le8 state;
  le48 read_errors;
  le48 write_errors;
  le48 repaired_blocks;
  std::array<le8, 5> reserved;
};

struct StoredLabel {
  std::array<char, 16> magic;
  le32 checksum;  // of the rest of the block
  le32 version;
  Uuid uuid;
  le64 identity;
  le32 member_count;
  le32 index;
  le64 mirror_start;
  le64 mirrored_sectors;
  le32 map_bytes;
  le32 map_checksum;
  le64 epoch;
  le64 rebuilt_until;
  le8 level;
  std::array<le8, 7> unused;
  le64 far_slot;  // in a far copy, so that a partition's is not taken for the whole drive's
  le32 changed_since;
  std::array<le8, 4> padding;
  le64 in_place_sectors;
  le64 successor_identity;  // 0 for none
  le64 successor_copied_until;
  le32 successor_member;
  le32 stripes;
  le64 next_identity;
  std::array<le8, 296> reserved;
  device::InUseMark mark;
  std::array<StoredMember, kMaxMembers> members;
  std::array<le64, kMaxMembers> left_epochs;
  std::array<std::array<le32, 2>, kMaxMembers> plans;
  std::array<le8, 2816> spare;

  uint32_t right_checksum() const {
    return crc32c(bytes_of(*this).subspan(offsetof(StoredLabel, version)));
  }
};
static_assert(sizeof(StoredLabel) == kBlockBytes);
static_assert(offsetof(StoredLabel, mark) == device::InUseMark::kOffset);

std::optional<StoredLabel> read_slot(device::BlockDevice& member, Sector slot) {
  if (!member.info().whole().contains(Extent{slot, kSectorsPerBlock})) {
    return std::nullopt;
  }
  AlignedBuffer buffer(kBlockBytes);
  device::IoRequest request = device::IoRequest::read(slot, buffer.bytes());
  member.execute(request);
  const auto& stored = view_as<StoredLabel>(buffer.bytes());
  const bool intact = request.error == 0 && std::ranges::equal(stored.magic, kLabelMagic) &&
                      stored.checksum == stored.right_checksum();
  const bool is_far = slot > kLabelSlots.back();
  return intact && stored.far_slot == (is_far ? slot.value : 0) ? std::optional(stored)
                                                                : std::nullopt;
}

// The drive's last two blocks. A drive too small for them gives places beyond its end.
std::array<Sector, 2> far_slots(const device::BlockDevice& member) {
  const Sector end{round_down(std::max(member.info().whole().bytes(), kMiB), kBlockBytes) /
                   kSectorBytes};
  return {end - 2 * kSectorsPerBlock, end - kSectorsPerBlock};
}

uint64_t map_sectors(const ArrayLabel& label) {
  return round_up(label.map_bytes, kBlockBytes) / kSectorBytes;
}

std::vector<StoredLabel> read_slots(device::BlockDevice& member, std::span<const Sector> slots) {
  std::vector<StoredLabel> intact;
  for (const Sector slot : slots) {
    if (const std::optional<StoredLabel> stored = read_slot(member, slot)) {
      intact.push_back(*stored);
    }
  }
  return intact;
}

// Whether the start of the drive holds anything but zeros, or what is left of a label.
bool has_other_use(device::BlockDevice& member) {
  AlignedBuffer buffer(byte_offset(kStripeMapStart));
  device::IoRequest request = device::IoRequest::read({}, buffer.bytes());
  member.execute(request);
  const auto is_marked = [&](Sector slot) {
    return as_text(buffer.bytes().subspan(byte_offset(slot))).starts_with(kLabelMagic);
  };
  return request.error == 0 && !all_zero(buffer.bytes()) &&
         std::ranges::none_of(kLabelSlots, is_marked);
}

// The far ones are read only where they may know more.
std::vector<StoredLabel> stored_labels(device::BlockDevice& member) {
  std::vector<StoredLabel> labels = read_slots(member, kLabelSlots);
  if (labels.size() == kLabelSlots.size() || (labels.empty() && has_other_use(member))) {
    return labels;
  }
  for (const StoredLabel& far : read_slots(member, far_slots(member))) {
    if (labels.empty() || labels.front().identity == far.identity) {
      labels.push_back(far);
    }
  }
  return labels;
}

bool has_sane_figures(const StoredLabel& stored) {
  static constexpr uint64_t kMaxFrontSectors = 64 * kGiB / kSectorBytes;
  const auto is_front = [](uint64_t sectors) {
    return sectors > 0 && sectors <= kMaxFrontSectors && sectors % kSectorsPerBlock == 0;
  };
  const auto level = static_cast<Level>(stored.level.value());
  if (level > Level::kMirror || !is_member_count(level, stored.member_count) ||
      stored.index >= stored.member_count || stored.epoch >= uint64_t{1} << 63) {
    return false;
  }
  if (stored.in_place_sectors != 0) {
    return level == Level::kMirror && stored.mirror_start == 0 && stored.map_bytes == 0 &&
           stored.mirrored_sectors > 2 * kMovedFront.sectors &&
           stored.mirrored_sectors < stored.in_place_sectors &&
           stored.in_place_sectors <= uint64_t{1} << 48;
  }
  return is_front(stored.mirror_start) && is_front(stored.mirrored_sectors) &&
         stored.map_bytes <= kMaxMapBytes &&
         byte_offset(kStripeMapStart) + stored.map_bytes <= stored.mirror_start * kSectorBytes;
}

std::optional<MemberLabel> decode_label(const StoredLabel& stored) {
  if (!has_sane_figures(stored)) {
    return std::nullopt;
  }
  ArrayLabel label{stored.uuid,
                   stored.identity,
                   Sector{stored.mirror_start},
                   stored.mirrored_sectors,
                   stored.map_bytes,
                   stored.map_checksum,
                   stored.epoch,
                   Sector{stored.rebuilt_until}};
  label.version = stored.version;
  label.level = static_cast<Level>(stored.level.value());
  label.in_place_sectors = stored.in_place_sectors;
  label.changed_since = stored.changed_since;
  label.stripes = stored.stripes;
  label.next_identity = stored.next_identity;
  for (const StoredMember& member : std::span(stored.members).first(stored.member_count)) {
    const auto state = static_cast<MemberState>(member.state.value());
    const auto [plan_bytes, plan_checksum] = stored.plans[label.members.size()];
    if (state < MemberState::kActive || state > MemberState::kRebuilding ||
        plan_bytes > std::min(stored.mirror_start * kSectorBytes, kMaxMapBytes)) {
      return std::nullopt;
    }
    label.members.push_back({member.identity,
                             state,
                             {member.read_errors, member.write_errors, member.repaired_blocks},
                             stored.left_epochs[label.members.size()],
                             {plan_bytes, plan_checksum}});
  }
  if (stored.successor_identity != 0 && stored.successor_member < stored.member_count) {
    label.successor = {stored.successor_member, stored.successor_identity,
                       Sector{stored.successor_copied_until}};
  }
  return MemberLabel{label, stored.index};
}

std::optional<MemberLabel> newest_of(const device::BlockDevice& member,
                                     const std::vector<StoredLabel>& labels) {
  std::optional<MemberLabel> newest;
  for (const StoredLabel& stored : labels) {
    if (stored.version == 0 || stored.version > kLabelVersion) {
      fail(ENOTSUP, "{}: its array label has version {}; use a newer release of trackLFS",
           member.info().name, stored.version.value());
    }
    const std::optional<MemberLabel> label = decode_label(stored);
    if (label && (!newest || label->array.epoch > newest->array.epoch)) {
      newest = label;
    }
  }
  return newest;
}

AlignedBuffer encode_slot(const MemberLabel& label, Sector far_slot = {}) {
  const ArrayLabel& array = label.array;
  AlignedBuffer buffer = AlignedBuffer::zeroed(kBlockBytes);
  auto& stored = edit_as<StoredLabel>(buffer.bytes());
  std::ranges::copy(kLabelMagic, stored.magic.begin());
  stored.version = array.version;
  stored.uuid = array.uuid;
  stored.identity = array.identity;
  stored.next_identity = array.next_identity;
  stored.member_count = static_cast<uint32_t>(array.members.size());
  stored.index = static_cast<uint32_t>(label.index);
  stored.mirror_start = array.mirror_start.value;
  stored.mirrored_sectors = array.mirrored_sectors;
  stored.map_bytes = array.map_bytes;
  stored.map_checksum = array.map_checksum;
  stored.epoch = array.epoch;
  stored.rebuilt_until = array.rebuilt_until.value;
  std::ranges::transform(array.members, stored.members.begin(), [](const auto& member) {
    return StoredMember{.identity = member.identity,
                        .state = static_cast<uint8_t>(member.state),
                        .read_errors = member.counts.read_errors,
                        .write_errors = member.counts.write_errors,
                        .repaired_blocks = member.counts.repaired_blocks};
  });
  if (array.successor) {
    stored.successor_identity = array.successor->identity;
    stored.successor_copied_until = array.successor->copied_until.value;
    stored.successor_member = static_cast<uint32_t>(array.successor->member);
  }
  if (array.version > 1) {
    std::ranges::transform(array.members, stored.plans.begin(), [](const auto& member) {
      return std::array<le32, 2>{member.plan.bytes, member.plan.checksum};
    });
    stored.mark.set();
    stored.level = static_cast<uint8_t>(array.level);
    stored.far_slot = far_slot.value;
    stored.changed_since = array.changed_since;
    stored.in_place_sectors = array.in_place_sectors;
    stored.stripes = array.stripes;
    std::ranges::transform(array.members, stored.left_epochs.begin(),
                           &ArrayLabel::Member::left_epoch);
  }
  stored.checksum = stored.right_checksum();
  return buffer;
}

bool has_far_copies(const device::BlockDevice& member, const MemberLabel& label,
                    const StripeMap& map) {
  return label.array.version > 1 && has_far_room(member, label, map);
}

// None unless that copy is intact.
std::optional<std::vector<std::byte>> read_map_at(device::BlockDevice& member, Sector start,
                                                  const ArrayLabel& label) {
  AlignedBuffer buffer(map_sectors(label) * kSectorBytes);
  device::IoRequest request = device::IoRequest::read(start, buffer.bytes());
  member.execute(request);
  const Bytes bytes = buffer.bytes().first(label.map_bytes);
  if (request.error != 0 || crc32c(bytes) != label.map_checksum) {
    return std::nullopt;
  }
  return std::vector(bytes.begin(), bytes.end());
}

// Whether `other` no longer counts on `member`.
bool disowns(const ArrayLabel& other, const MemberLabel& member) {
  return member.index >= other.members.size() ||
         other.members[member.index].state == MemberState::kFailed ||
         other.members[member.index].identity != member.array.members[member.index].identity;
}

// Whether `member` has gone on since `other` last had it. A crash may leave it one epoch ahead.
bool has_outrun(const MemberLabel& member, const ArrayLabel& other) {
  return member.index >= other.members.size() ||
         member.array.epoch > other.members[member.index].left_epoch + 1;
}

}  // namespace

bool is_member_count(Level level, size_t count) {
  return level == Level::kMirror ? count >= kMinMirrorMembers && count <= kMaxMirrorMembers
                                 : count >= kMinMembers && count <= kMaxMembers;
}

std::string_view to_string(MemberState state) {
  if (state == MemberState::kActive) {
    return "active";
  }
  return state == MemberState::kFailed ? "failed" : "rebuilding";
}

std::string ArrayLabel::mount_tag() const {
  return fmt::format("tracklfs-array-{:016x}", identity);
}

Sector ArrayLabel::front(Sector address) const {
  const bool moved = in_place_sectors != 0 && kMovedFront.contains(address);
  return (moved ? kMovedFront.end() : mirror_start) + address.value;
}

bool MemberLabel::is_current(const ArrayLabel& newest) const {
  return array.identity == newest.identity && !disowns(newest, *this) &&
         array.epoch + 1 >= newest.epoch;
}

// One that has heard of its promotion may since have been written alone.
bool MemberLabel::is_successor(const ArrayLabel& newest) const {
  return array.identity == newest.identity && newest.successor &&
         newest.successor->member == index &&
         newest.successor->identity == array.members[index].identity &&
         array.members[index].state == MemberState::kRebuilding;
}

bool written_apart(const MemberLabel& left, const MemberLabel& right) {
  return left.array.level == Level::kMirror && left.array.identity == right.array.identity &&
         left.index != right.index && disowns(left.array, right) && disowns(right.array, left) &&
         has_outrun(left, right.array) && has_outrun(right, left.array);
}

std::optional<MemberLabel> read_label(device::BlockDevice& member) {
  return newest_of(member, stored_labels(member));
}

bool has_label(device::BlockDevice& member) {
  return read_slot(member, kLabelSlots.front()) || !stored_labels(member).empty();
}

std::vector<Sector> label_places(const device::BlockDevice& member) {
  const std::array<Sector, 2> far = far_slots(member);
  return {far[0], far[1], kLabelSlots[0], kLabelSlots[1]};
}

void erase_labels(device::BlockDevice& member) {
  const AlignedBuffer zeros = AlignedBuffer::zeroed(kBlockBytes);
  for (const Sector slot : label_places(member)) {
    if (read_slot(member, slot)) {
      member.write_durably(slot, zeros.bytes());
    }
  }
}

bool has_only_far_labels(device::BlockDevice& member) {
  return read_slots(member, kLabelSlots).empty() && !read_slots(member, far_slots(member)).empty();
}

void restore_labels(device::BlockDevice& member) {
  if (const auto label = newest_of(member, read_slots(member, far_slots(member)))) {
    for (const Sector slot : kLabelSlots) {
      member.write_durably(slot, encode_slot(*label).bytes());
    }
  }
}

Sector label_slot(uint64_t epoch) {
  return kLabelSlots[epoch % kLabelSlots.size()];
}

Sector far_map_start(const device::BlockDevice& member, const ArrayLabel& label) {
  const Sector end = far_slots(member).front();
  return end - std::min(map_sectors(label), end.value);
}

uint64_t far_sectors_for(const ArrayLabel& label) {
  return map_sectors(label) + kLabelSlots.size() * kSectorsPerBlock;
}

bool has_far_room(const device::BlockDevice& member, const MemberLabel& label,
                  const StripeMap& map) {
  return map.member_end(label.index) <= far_map_start(member, label.array);
}

std::vector<LabelBlock> encode_label(const device::BlockDevice& member, const MemberLabel& label,
                                     const StripeMap& map) {
  std::vector<LabelBlock> blocks;
  blocks.push_back({label_slot(label.array.epoch), encode_slot(label)});
  if (has_far_copies(member, label, map)) {
    const Sector slot = far_slots(member)[label.array.epoch % kLabelSlots.size()];
    blocks.push_back({slot, encode_slot(label, slot)});
  }
  return blocks;
}

void write_label(device::BlockDevice& member, const MemberLabel& label, const StripeMap& map) {
  for (const Sector slot : kLabelSlots) {
    member.write_durably(slot, encode_slot(label).bytes());
  }
  if (has_far_copies(member, label, map)) {
    for (const Sector slot : far_slots(member)) {
      member.write_durably(slot, encode_slot(label, slot).bytes());
    }
  }
}

std::optional<StripeMap> read_stripe_map(device::BlockDevice& member, const ArrayLabel& label) {
  const Sector first{label.mirrored_sectors};
  if (label.in_place_sectors != 0) {
    return StripeMap::identity(first, Sector{label.in_place_sectors});
  }
  std::optional<std::vector<std::byte>> bytes = read_map_at(member, kStripeMapStart, label);
  if (!bytes) {
    bytes = read_map_at(member, far_map_start(member, label), label);
  }
  std::optional<StripeMap> map =
      bytes ? StripeMap::decode(*bytes, label.members.size(), first, label.level) : std::nullopt;
  return map && label.stripes != 0 ? map->resized(label.stripes) : map;
}

bool mend_stripe_map(device::BlockDevice& member, const MemberLabel& label, const StripeMap& map) {
  const auto mend = [&](Sector start) {
    if (map.is_identity() || read_map_at(member, start, label.array)) {
      return false;
    }
    AlignedBuffer buffer = AlignedBuffer::zeroed(map_sectors(label.array) * kSectorBytes);
    copy_bytes(buffer.bytes(), map.encode());
    member.write_durably(start, buffer.bytes());
    return true;
  };
  if (has_far_copies(member, label, map)) {
    mend(far_map_start(member, label.array));
  }
  return mend(kStripeMapStart);
}

void enrol_member(device::BlockDevice& member, const MemberLabel& label, const StripeMap& map) {
  erase_labels(member);
  const uint64_t cleared = std::min(kClearedBytes, round_down(member.info().size_bytes, kMiB));
  member.write_durably(Sector{0}, AlignedBuffer::zeroed(cleared).bytes());
  mend_stripe_map(member, label, map);
  write_label(member, label, map);
}

}  // namespace tracklfs::raid
