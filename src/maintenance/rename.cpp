#include "maintenance/rename.hpp"

#include "lfs/io/fixed_area.hpp"
#include "lfs/journal_device.hpp"
#include "raid/array.hpp"

namespace tracklfs::maintenance {

// A journal device's label is never rewritten, since a power cut could tear it. So the volume gives
// the device up, and takes it anew.
void set_uuid(device::BlockDevice& device, Clock& clock, const Uuid& uuid) {
  if (const std::optional<std::string> degradation = raid::degradation_of(device)) {
    fail(ENODEV, "{}: {}; rebuild it first", device.info().name, *degradation);
  }
  const std::shared_ptr<device::BlockDevice> journal = device.journal_device();
  if (lfs::load_superblock(device, true).has_journal_device()) {
    lfs::drop_journal_device(device, clock);
  }
  if (raid::Array* array = raid::as_array(device)) {
    array->member_set().rename(uuid);
  }
  lfs::Superblock super = lfs::load_superblock(device, true);
  super.uuid = uuid;
  lfs::update_superblocks(device, super);
  if (journal) {
    lfs::add_journal_device(device, journal, clock);
  }
}

}  // namespace tracklfs::maintenance
