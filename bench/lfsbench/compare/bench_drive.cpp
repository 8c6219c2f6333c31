#include "lfsbench/compare/bench_drive.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/quantity.hpp"
#include "device/file_device.hpp"

namespace tracklfs::bench {

BenchDrive::BenchDrive(const CompareSettings& settings)
    : settings_(settings),
      scratch_(scratch_place(settings)),
      path_(settings.device),
      description_(settings.device),
      geometry_(settings.geometry) {
  chmod(scratch_.path().c_str(), 0711);  // PostgreSQL runs as another user
  if (settings.device.empty()) {
    path_ = drive_.emplace(settings).path();
    description_ = settings.model.empty() ? "a plain loop device"
                                          : fmt::format("an emulated drive ({})", settings.model);
  } else if (!std::filesystem::is_block_file(path_)) {
    fail(ENOTBLK, "{}: is not a block device; leave out --device to use a scratch image", path_);
  }
  size_bytes_ = device::open_file_device(path_)->info().size_bytes;
  description_ += ", " + format_size(size_bytes_);
}

const std::string& BenchDrive::journal_path() {
  if (!journal_drive_) {
    journal_drive_.emplace(settings_);
  }
  return journal_drive_->path();
}

const std::string& BenchDrive::geometry() {
  if (geometry_.empty()) {
    const std::string profile = scratch_ / "profile";
    const std::string found =
        cli::run_checked({"lfsdisk", "probe", path_, "-o", profile, "--time", "1m", "--json"});
    geometry_ = nlohmann::json::parse(found).at("rotating").get<bool>() ? profile : "auto";
  }
  return geometry_;
}

void BenchDrive::drop_cached_pages() const {
  const FileDescriptor device = FileDescriptor::open(path_, O_RDONLY);
  fsync(device.get());
  posix_fadvise(device.get(), 0, 0, POSIX_FADV_DONTNEED);
}

}  // namespace tracklfs::bench
