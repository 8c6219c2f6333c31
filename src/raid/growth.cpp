#include "raid/growth.hpp"

#include "base/random.hpp"

namespace tracklfs::raid {

Sector end_before_far_labels(const device::BlockDevice& drive) {
  return far_map_start(drive, {});
}

ArrayLabel label_in_place(const Uuid& uuid, Sector front_end, Sector end, ErrorCounts counts) {
  return {.uuid = uuid,
          .identity = entropy(),
          .mirrored_sectors = round_up(front_end.value, kSectorsPerBlock),
          .epoch = 1,
          .members = {{entropy(), MemberState::kActive, counts}, {entropy(), MemberState::kFailed}},
          .level = Level::kMirror,
          .in_place_sectors = end.value};
}

// The first label takes the place of one of the volume's two checkpoints, so tearing it loses
// nothing. Only then does the superblock make way.
void adopt_drive(device::BlockDevice& drive, const ArrayLabel& label) {
  invariant(label_slot(label.epoch) != Sector{0}, "the first label spares the superblock");
  const StripeMap map = read_stripe_map(drive, label).value();
  const std::vector<LabelBlock> blocks = encode_label(drive, {label, 0}, map);
  drive.write_durably(blocks.front().slot, blocks.front().block.bytes());
  ArrayLabel next = label;
  ++next.epoch;
  for (const auto& [slot, block] : encode_label(drive, {next, 0}, map)) {
    drive.write_durably(slot, block.bytes());
  }
}

void add_place(Array& array) {
  MemberSet& member_set = array.member_set();
  if (!member_set.prepare_to_write() || array.degraded()) {
    fail(EIO, "{}: cannot write the mirror's labels; check its members", array.info().name);
  }
  ArrayLabel next = member_set.label();
  next.members.push_back({entropy(), MemberState::kFailed});
  ++next.epoch;
  for (size_t member = 0; member < member_set.size(); ++member) {
    const Drive drive = member_set.writable(member);
    for (const auto& [slot, block] : encode_label(*drive, {next, member}, array.map())) {
      drive->write_durably(slot, block.bytes());
    }
  }
}

}  // namespace tracklfs::raid
