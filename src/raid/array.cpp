#include "raid/array.hpp"

#include <algorithm>

#include "device/write_cache.hpp"
#include "raid/copies.hpp"
#include "raid/healing.hpp"
#include "raid/planned_drive.hpp"

namespace tracklfs::raid {
namespace {

// A volume that was made on a single drive may have been made for its small sectors.
void take_sectors_of_members(device::DeviceInfo& info, const std::vector<Drive>& drives) {
  info.logical_sector_bytes = info.physical_sector_bytes = kSectorBytes;
  for (const Drive& drive : drives) {
    if (drive) {
      info.logical_sector_bytes =
          std::max(info.logical_sector_bytes, drive->info().logical_sector_bytes);
      info.physical_sector_bytes =
          std::max(info.physical_sector_bytes, drive->info().physical_sector_bytes);
    }
  }
  info.write_granule_bytes = info.physical_sector_bytes;
}

device::DeviceInfo array_info(std::string name, const StripeMap& map,
                              const std::vector<Drive>& drives) {
  device::DeviceInfo info;
  info.name = std::move(name);
  info.size_bytes = byte_offset(map.end());
  info.physical_sector_bytes = kBlockBytes;
  info.write_granule_bytes = map.row_sectors() * kSectorBytes;
  info.mirrored_bytes = byte_offset(map.start());
  // A drive with sectors of either size may take a member's place.
  info.logical_sector_bytes = kBlockBytes;
  for (const Drive& drive : drives) {
    info.read_only = info.read_only || (drive && drive->info().read_only);
    info.emulated = info.emulated || (drive && drive->info().emulated);
  }
  if (map.is_identity()) {
    take_sectors_of_members(info, drives);
  }
  return info;
}

}  // namespace

class Array::Mirror final : public device::BlockDevice, public device::WriteCache {
 public:
  Mirror(Array& array, size_t member) : array_(array), member_(member), info_(array.info()) {
    info_.name = fmt::format("member {} of {}", member + 1, info_.name);
    info_.size_bytes = std::exchange(info_.mirrored_bytes, 0);
    if (const Drive drive = array.member_set_.writable(member)) {
      info_.logical_sector_bytes = drive->info().logical_sector_bytes;
      info_.physical_sector_bytes = drive->info().physical_sector_bytes;
    }
    info_.write_granule_bytes = info_.physical_sector_bytes;
  }

  const device::DeviceInfo& info() const override { return info_; }
  void submit(device::IoRequest& request) override { array_.submit_to(request, member_); }
  void wait(device::IoRequest& request) override { array_.transfers_.finish(request); }
  void allow_writing() override { info_.read_only = array_.info().read_only; }

  std::optional<device::CacheSettings> cache_settings() const override {
    const Drive drive = without_plan(array_.member_set_.writable(member_));
    return drive ? device::write_cache_of(*drive)->cache_settings() : std::nullopt;
  }
  void set_write_cache(bool on) override {
    const Drive drive = without_plan(array_.member_set_.writable(member_));
    if (!drive) {
      fail(ENODEV, "{}: is missing or has failed; rebuild it first", info_.name);
    }
    device::write_cache_of(*drive)->set_write_cache(on);
  }

 private:
  Array& array_;
  size_t member_;
  device::DeviceInfo info_;
};

Array::Array(std::string name, ArrayLabel label, StripeMap map, std::vector<Drive> drives)
    : info_(array_info(std::move(name), map, drives)),
      member_set_(std::move(label), std::move(map), std::move(drives), info_.read_only) {
  for (size_t member = 0; member < member_set_.size(); ++member) {
    mirrors_.push_back(std::make_unique<Mirror>(*this, member));
  }
}

std::optional<std::string> degradation_of(device::BlockDevice& device) {
  Array* array = as_array(device);
  const auto statuses = array != nullptr ? array->members() : std::vector<MemberStatus>();
  for (size_t member = 0; member < statuses.size(); ++member) {
    const MemberStatus& status = statuses[member];
    const std::string place =
        fmt::format("the {} is degraded: member {} of {}", array->is_mirror() ? "mirror" : "array",
                    member + 1, statuses.size());
    if (status.name.empty()) {
      return place + " is missing";
    }
    if (array->member_set().returning(member)) {
      return fmt::format("{}, {}, is out of date, and catches up at the next writable mount", place,
                         status.name);
    }
    if (status.state != MemberState::kActive) {
      return fmt::format(
          "{}, {}, {}", place, status.name,
          status.state == MemberState::kFailed ? "has failed" : "is not yet rebuilt");
    }
  }
  return std::nullopt;
}

std::vector<std::string> failing_members_of(device::BlockDevice& device) {
  const Array* array = as_array(device);
  const auto statuses = array != nullptr ? array->members() : std::vector<MemberStatus>();
  std::vector<std::string> failing;
  for (size_t member = 0; member < statuses.size(); ++member) {
    const MemberStatus& status = statuses[member];
    if (status.state != MemberState::kFailed && status.total() >= ErrorCounts::kMany) {
      failing.push_back(
          fmt::format("member {} of {}, {}, may be failing: {} read errors, {} write errors, {} "
                      "blocks repaired",
                      member + 1, statuses.size(), status.name, status.read_errors,
                      status.write_errors, status.repaired_blocks));
    }
  }
  return failing;
}

void Array::allow_writing() {
  if (!info_.read_only) {
    return;
  }
  member_set_.drop_detached();
  for (size_t member = 0; member < member_set_.size(); ++member) {
    const Drive drive = member_set_.writable(member);
    if (!drive) {
      continue;
    }
    if (drive->info().whole().end() < map().member_end(member)) {
      fail(EROFS, "{}: is too small, so the array can only be read", drive->info().name);
    }
    drive->allow_writing();
  }
  if (const Drive successor = member_set_.successor().drive) {
    successor->allow_writing();
  }
  member_set_.allow_writing();
  info_.read_only = false;
  std::ranges::for_each(mirrors_, &device::BlockDevice::allow_writing);
}

void Array::resize(StripeMap resized, std::optional<uint64_t> member_bytes) {
  // No request may be let through that the map in use lacks.
  const Sector end = resized.end();
  info_.set_size(byte_offset(std::min(end, map().end())));
  member_set_.resize(std::move(resized), member_bytes);
  info_.set_size(byte_offset(end));
}

void Array::submit_to(device::IoRequest& request, std::optional<size_t> mirror) {
  request.error = device::refusal(mirror ? mirrors_[*mirror]->info() : info_, request);
  if (request.error == 0 &&
      (request.kind == device::IoRequest::Kind::kFlush || !request.data.empty())) {
    transfers_.start(request,
                     std::make_shared<ArrayTransfer>(member_set_, balancer_, request, mirror));
  }
}

void Array::wait(device::IoRequest& request) {
  transfers_.finish(request);
  // So with every checkpoint, and the last one too. A drive that fails a durable write may have
  // lost its cache, so that counts as the flush's failure.
  if (request.kind == device::IoRequest::Kind::kFlush && request.error == 0 &&
      !member_set_.store_counts()) {
    request.error = EIO;
  }
  if (request.error == EIO && request.kind == device::IoRequest::Kind::kRead &&
      request.start >= map().start() && read_around_errors(request.extent(), request.data)) {
    request.error = 0;
  }
}

bool Array::read_around_errors(Extent extent, MutableBytes data) {
  const auto hold = hold_writes(extent);
  if (is_mirror()) {
    Copies copies(member_set_, extent);
    const bool whole = copies.piece_together(data) == 0;
    copies.repair_unreadable(data);
    return whole;
  }
  for (Extent rest = extent; rest.sectors > 0;) {
    RowGrid grid(map(), rest);
    grid.load(member_set_);
    grid.repair_unreadable(member_set_);
    if (!grid.has_extent()) {
      return false;
    }
    grid.copy_out(bytes_for(grid.extent(), extent, data));
    rest = rest_of(rest, grid.extent());
  }
  return true;
}

bool Array::heal(Sector start, MutableBytes data, const Verifier& is_right) {
  const Extent extent{start, data.size() / kSectorBytes};
  if (data.empty() || start >= map().end() || extent.end() > map().end() ||
      (!is_mirror() && start < map().start() && extent.end() > map().start())) {
    return false;
  }
  Extent sectors = extent.widened_to(info_.physical_sector_bytes);
  sectors.sectors = std::min(sectors.end(), map().end()) - sectors.start;
  const auto hold = hold_writes(sectors);
  return is_mirror() || start < map().start()
             ? heal_from_mirrors(member_set_, sectors, start, data, is_right)
             : heal_from_parity(member_set_, map(), start, data, is_right);
}

bool Array::discard_copies(Extent extent) {
  bool useful = false;
  for (size_t member = 0; member < member_set_.size() && !info_.read_only; ++member) {
    if (const Drive drive = member_set_.writable(member)) {
      useful |= std::ranges::all_of(copy_on(member_set_, member, extent),
                                    [&](Extent piece) { return drive->discard(piece); });
    }
  }
  return useful;
}

// Of RAID-5, only whole stripes are discarded. Chunks that touch go to a member as one extent.
bool Array::discard(Extent extent) {
  const Sector end = std::min(extent.end(), map().end());
  if (is_mirror()) {
    const Sector start = std::max(extent.start, map().start());
    return start < end && discard_copies({start, end - start});
  }
  bool useful = false;
  for (size_t member = 0; member < member_set_.size() && !info_.read_only; ++member) {
    const Drive drive = member_set_.writable(member);
    bool wanted = drive != nullptr;
    Extent pending;
    for (Sector next = std::max(extent.start, map().start()); wanted && next < end;) {
      const Stripe stripe = map().stripe_at(next);
      const Extent chunk{map().chunk_start(stripe, member), stripe.rows * kSectorsPerBlock};
      next = stripe.extent.end();
      if (!extent.contains(stripe.extent)) {
        continue;
      }
      if (pending.end() != chunk.start) {
        wanted = pending.sectors == 0 || drive->discard(pending);
        pending = {chunk.start, 0};
      }
      pending.sectors += chunk.sectors;
    }
    useful = (wanted && pending.sectors > 0 && drive->discard(pending)) || useful;
  }
  return useful;
}

std::optional<Extent> Array::track_at(Sector sector) {
  if (map().is_identity() || sector < map().start() || sector >= map().end()) {
    return std::nullopt;
  }
  return map().stripe_at(sector).extent;
}

std::vector<device::BlockDevice*> Array::mirrors() {
  std::vector<device::BlockDevice*> devices(mirrors_.size());
  std::ranges::transform(mirrors_, devices.begin(), &std::unique_ptr<device::BlockDevice>::get);
  return devices;
}

}  // namespace tracklfs::raid
