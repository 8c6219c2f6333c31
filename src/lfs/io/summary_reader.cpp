#include "lfs/io/summary_reader.hpp"

#include "base/aligned_buffer.hpp"

namespace tracklfs::lfs {
namespace {

// The device's sectors may be larger than those that the volume was made on.
class SummaryBuffer {
 public:
  SummaryBuffer(const device::BlockDevice& device, const Superblock& super, Extent room,
                Sector place)
      : super_(super),
        room_(room),
        place_(place),
        extent_(summary_extent({place, room.sectors}, super)
                    .widened_to(device.info().logical_sector_bytes)),
        buffer_(extent_.bytes()) {}

  Sector start() const { return extent_.start; }
  MutableBytes bytes() { return buffer_.bytes(); }
  std::optional<Summary> parse(Bytes bytes) const {
    return parse_summary(bytes.subspan((place_ - extent_.start) * kSectorBytes), room_, super_);
  }

 private:
  const Superblock& super_;
  Extent room_;
  Sector place_;  // of the copy that is read
  Extent extent_;
  AlignedBuffer buffer_;
};

}  // namespace

std::optional<Summary> read_summary(device::BlockDevice& device, const Superblock& super,
                                    Extent room) {
  return read_summary(device, super, room, room.start);
}

std::optional<Summary> read_summary(device::BlockDevice& device, const Superblock& super,
                                    Extent room, Sector twin) {
  SummaryBuffer buffer(device, super, room, twin);
  device::IoRequest request = device::IoRequest::read(buffer.start(), buffer.bytes());
  device.execute(request);
  return request.error == 0 ? buffer.parse(buffer.bytes()) : std::nullopt;
}

std::optional<Summary> heal_summary(device::BlockDevice& device, const Superblock& super,
                                    Extent room) {
  return heal_summary(device, super, room, room.start);
}

std::optional<Summary> heal_summary(device::BlockDevice& device, const Superblock& super,
                                    Extent room, Sector twin) {
  SummaryBuffer buffer(device, super, room, twin);
  const auto is_right = [&](Bytes bytes) { return buffer.parse(bytes).has_value(); };
  return device.heal(buffer.start(), buffer.bytes(), is_right) ? buffer.parse(buffer.bytes())
                                                               : std::nullopt;
}

}  // namespace tracklfs::lfs
