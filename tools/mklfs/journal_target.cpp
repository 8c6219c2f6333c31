#include "journal_target.hpp"

#include <filesystem>

#include "base/printable.hpp"
#include "base/quantity.hpp"
#include "lfs/journal_device.hpp"
#include "open/open_drive.hpp"

namespace tracklfs::mklfs {

JournalTarget::JournalTarget(const Request& request) {
  if (!request.journal_device) {
    return;
  }
  Request own{.force = request.force};
  // --size is the volume's. A journal's image that is yet to be made gets what the journal needs.
  const std::filesystem::path path = open::image_path(*request.journal_device);
  if (std::error_code unknown; request.image_bytes && !std::filesystem::exists(path, unknown)) {
    const uint64_t journal_bytes =
        request.format.journal_bytes.value_or(lfs::default_journal_bytes(*request.image_bytes));
    own.image_bytes = lfs::kMinVolumeBytes + lfs::journal_device_bytes(journal_bytes);
  }
  lfs::check_journal_device(target_.emplace(*request.journal_device, own).device()->info());
}

void JournalTarget::give_to(device::BlockDevice& volume, lfs::FormatResult& result) {
  if (target_) {
    target_->erase();
    const lfs::AddedJournal added =
        lfs::add_journal_device(volume, target_->device(), system_clock());
    volume.set_journal_device(nullptr);  // the target closes it, after its lock against udev
    journal_bytes_ = added.region.extent.bytes();
    result.calibration = added.calibration;
  }
}

void JournalTarget::print() const {
  if (target_) {
    const device::DeviceInfo& info = target_->device()->info();
    fmt::print("           They go to {} of the journal device {}{}\n", format_size(journal_bytes_),
               printable(info.name), info.emulated ? " (emulated)" : "");
  }
}

}  // namespace tracklfs::mklfs
