#include "raid/label.hpp"

#include <algorithm>

#include "base/crc32c.hpp"

namespace tracklfs::raid {
namespace {

constexpr std::string_view kLabelMagic = "trackLFS-member\n";
constexpr std::array<Sector, 2> kLabelSlots{Sector{0}, sector_at(64 * kKiB)};
// A volume that was on the drive alone keeps its superblocks and checkpoints within this.
constexpr uint64_t kClearedBytes = 3 * kMiB;

struct StoredMember {
  le64 identity;
  le8 state;
  le48 read_errors;
  le48 write_errors;
  le48 repaired_blocks;
  std::array<le8, 5> reserved;
};

struct StoredLabel {
  static constexpr uint32_t kVersion = 1;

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
  std::array<le8, 416> reserved;
  std::array<StoredMember, kMaxMembers> members;
  std::array<le8, 3072> spare;

  uint32_t right_checksum() const {
    return crc32c(bytes_of(*this).subspan(offsetof(StoredLabel, version)));
  }
};
static_assert(sizeof(StoredLabel) == kBlockBytes);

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
  return intact ? std::optional(stored) : std::nullopt;
}

bool has_sane_figures(const StoredLabel& stored) {
  static constexpr uint64_t kMaxFrontSectors = 64 * kGiB / kSectorBytes;
  static constexpr uint64_t kMaxMapBytes = 256 * kMiB;
  const auto is_front = [](uint64_t sectors) {
    return sectors > 0 && sectors <= kMaxFrontSectors && sectors % kSectorsPerBlock == 0;
  };
  return stored.member_count >= kMinMembers && stored.member_count <= kMaxMembers &&
         stored.index < stored.member_count && is_front(stored.mirror_start) &&
         is_front(stored.mirrored_sectors) && stored.map_bytes <= kMaxMapBytes &&
         byte_offset(kStripeMapStart) + stored.map_bytes <= stored.mirror_start * kSectorBytes &&
         stored.epoch < uint64_t{1} << 63;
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
  for (const StoredMember& member : std::span(stored.members).first(stored.member_count)) {
    const auto state = static_cast<MemberState>(member.state.value());
    if (state < MemberState::kActive || state > MemberState::kRebuilding) {
      return std::nullopt;
    }
    label.members.push_back({member.identity,
                             state,
                             {member.read_errors, member.write_errors, member.repaired_blocks}});
  }
  return MemberLabel{label, stored.index};
}

}  // namespace

std::string_view to_string(MemberState state) {
  if (state == MemberState::kActive) {
    return "active";
  }
  return state == MemberState::kFailed ? "failed" : "rebuilding";
}

std::string ArrayLabel::mount_tag() const {
  return fmt::format("tracklfs-array-{:016x}", identity);
}

bool MemberLabel::is_current(const ArrayLabel& newest) const {
  return array.identity == newest.identity && array.members.size() == newest.members.size() &&
         array.members[index].identity == newest.members[index].identity &&
         newest.members[index].state != MemberState::kFailed && array.epoch + 1 >= newest.epoch;
}

std::optional<MemberLabel> read_label(device::BlockDevice& member) {
  std::optional<MemberLabel> newest;
  for (const Sector slot : kLabelSlots) {
    const std::optional<StoredLabel> stored = read_slot(member, slot);
    if (stored && stored->version != StoredLabel::kVersion) {
      fail(ENOTSUP, "{}: its array label has version {}; use a newer release of trackLFS",
           member.info().name, stored->version.value());
    }
    const std::optional<MemberLabel> label = stored ? decode_label(*stored) : std::nullopt;
    if (label && (!newest || label->array.epoch > newest->array.epoch)) {
      newest = label;
    }
  }
  return newest;
}

bool has_label(device::BlockDevice& member) {
  return std::ranges::any_of(kLabelSlots,
                             [&](Sector slot) { return read_slot(member, slot).has_value(); });
}

void erase_labels(device::BlockDevice& member) {
  const AlignedBuffer zeros = AlignedBuffer::zeroed(kBlockBytes);
  for (const Sector slot : kLabelSlots) {
    if (read_slot(member, slot)) {
      member.write_durably(slot, zeros.bytes());
    }
  }
}

Sector label_slot(uint64_t epoch) {
  return kLabelSlots[epoch % kLabelSlots.size()];
}

AlignedBuffer encode_label(const MemberLabel& label) {
  const ArrayLabel& array = label.array;
  AlignedBuffer buffer = AlignedBuffer::zeroed(kBlockBytes);
  auto& stored = edit_as<StoredLabel>(buffer.bytes());
  std::ranges::copy(kLabelMagic, stored.magic.begin());
  stored.version = StoredLabel::kVersion;
  stored.uuid = array.uuid;
  stored.identity = array.identity;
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
  stored.checksum = stored.right_checksum();
  return buffer;
}

std::optional<StripeMap> read_stripe_map(device::BlockDevice& member, const ArrayLabel& label) {
  AlignedBuffer buffer(round_up(label.map_bytes, kBlockBytes));
  device::IoRequest request = device::IoRequest::read(kStripeMapStart, buffer.bytes());
  member.execute(request);
  const Bytes bytes = buffer.bytes().first(label.map_bytes);
  if (request.error != 0 || crc32c(bytes) != label.map_checksum) {
    return std::nullopt;
  }
  return StripeMap::decode(bytes, label.members.size(), Sector{label.mirrored_sectors});
}

void write_stripe_map(device::BlockDevice& member, const StripeMap& map) {
  const std::vector<std::byte> bytes = map.encode();
  AlignedBuffer buffer = AlignedBuffer::zeroed(round_up(bytes.size(), kBlockBytes));
  copy_bytes(buffer.bytes(), bytes);
  member.write_durably(kStripeMapStart, buffer.bytes());
}

void enrol_member(device::BlockDevice& member, const MemberLabel& label, const StripeMap& map) {
  erase_labels(member);
  const uint64_t cleared = std::min(kClearedBytes, round_down(member.info().size_bytes, kMiB));
  member.write_durably(Sector{0}, AlignedBuffer::zeroed(cleared).bytes());
  write_stripe_map(member, map);
  const AlignedBuffer block = encode_label(label);
  for (const Sector slot : kLabelSlots) {
    member.write_durably(slot, block.bytes());
  }
}

}  // namespace tracklfs::raid
