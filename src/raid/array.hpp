// RAID-5 or a mirror, whose stripes are made of tracks, behind the interface of one drive.
//
// Its first info().mirrored_bytes are the same on every member, and a read there fails if they
// differ: heal() decides. Stripes follow. Those of RAID-5 are written in whole rows, so that
// writing never reads, and never touches the parity of what was written before. Those of a mirror
// are read from one member.
#pragma once

#include "raid/array_transfer.hpp"

namespace tracklfs::raid {

class Array final : public device::BlockDevice {
 public:
  // See create_array() and assemble_array().
  Array(std::string name, ArrayLabel label, StripeMap map, std::vector<Drive> drives);

  const device::DeviceInfo& info() const override { return info_; }
  void submit(device::IoRequest& request) override { submit_to(request, std::nullopt); }
  void wait(device::IoRequest& request) override;
  void allow_writing() override;
  bool discard(Extent extent) override;
  std::optional<Extent> track_at(Sector sector) override;
  // One for each place, whatever drive is in it. An empty place takes writes, and fails reads.
  // Requests start on a block. A write may end within one, and leaves the rest of it undefined.
  std::vector<device::BlockDevice*> mirrors() override;
  bool heal(Sector start, MutableBytes data, const Verifier& is_right) override;

  std::vector<MemberStatus> members() const { return member_set_.statuses(); }
  bool degraded() const { return member_set_.lacking().has_value(); }
  const StripeMap& map() const { return member_set_.map(); }

  bool is_mirror() const { return member_set_.is_mirror(); }

  // Off, healing writes nothing, so that reading leaves an absent member current.
  void set_repairing(bool repairing) { member_set_.set_repairing(repairing); }

  // See resize_mirror().
  void resize(StripeMap resized, std::optional<uint64_t> member_bytes);

  // For rebuilding and scrubbing.
  MemberSet& member_set() { return member_set_; }
  [[nodiscard]] TransferTable::Hold hold_writes(Extent extent) { return {transfers_, extent}; }

 private:
  class Mirror;

  void submit_to(device::IoRequest& request, std::optional<size_t> mirror);
  bool read_around_errors(Extent extent, MutableBytes data);
  bool discard_copies(Extent extent);

  device::DeviceInfo info_;
  MemberSet member_set_;
  ReadBalancer balancer_;
  TransferTable transfers_;
  std::vector<std::unique_ptr<device::BlockDevice>> mirrors_;
};

// Null if `device` is a single drive.
inline Array* as_array(device::BlockDevice& device) {
  return dynamic_cast<Array*>(&device);
}

// Which member `device` lacks and why, in words. None for a whole array, or a single drive.
std::optional<std::string> degradation_of(device::BlockDevice& device);

// The members in use that have had many errors, each in words.
std::vector<std::string> failing_members_of(device::BlockDevice& device);

}  // namespace tracklfs::raid
