#include "lfs/io/summary_reader.hpp"

#include "base/aligned_buffer.hpp"

namespace tracklfs::lfs {
namespace {

// The device's sectors may be larger than those that the volume was made on.
class SummaryBuffer {
 public:
  SummaryBuffer(const device::BlockDevice& device, const Superblock& super, Extent room)
      : super_(super),
        room_(room),
        extent_(summary_extent(room, super).widened_to(device.info().logical_sector_bytes)),
        buffer_(extent_.bytes()) {}

  Sector start() const { return extent_.start; }
  MutableBytes bytes() { return buffer_.bytes(); }
  std::optional<Summary> parse(Bytes bytes) const {
    return parse_summary(bytes.subspan((room_.start - extent_.start) * kSectorBytes), room_,
                         super_);
  }

 private:
  const Superblock& super_;
  Extent room_;
  Extent extent_;
  AlignedBuffer buffer_;
};

}  // namespace

std::optional<Summary> read_summary(device::BlockDevice& device, const Superblock& super,
                                    Extent room) {
  SummaryBuffer buffer(device, super, room);
  device::IoRequest request = device::IoRequest::read(buffer.start(), buffer.bytes());
  device.execute(request);
  return request.error == 0 ? buffer.parse(buffer.bytes()) : std::nullopt;
}

std::optional<Summary> heal_summary(device::BlockDevice& device, const Superblock& super,
                                    Extent room) {
  SummaryBuffer buffer(device, super, room);
  const auto is_right = [&](Bytes bytes) { return buffer.parse(bytes).has_value(); };
  return device.heal(buffer.start(), buffer.bytes(), is_right) ? buffer.parse(buffer.bytes())
                                                               : std::nullopt;
}

}  // namespace tracklfs::lfs
