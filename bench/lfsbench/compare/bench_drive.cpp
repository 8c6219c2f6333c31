#include "lfsbench/compare/bench_drive.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/quantity.hpp"
#include "device/file_device.hpp"
#include "device/image.hpp"
#include "lfsbench/compare/raw_limits.hpp"
#include "sim/drive_model.hpp"

namespace tracklfs::bench {
namespace {

// A served image lives in memory, so that the host's disk adds nothing to the emulated times.
std::string scratch_place(const CompareSettings& settings) {
  if (!settings.scratch.empty()) {
    return settings.scratch;
  }
  return settings.model.empty() ? "/var/tmp" : "/dev/shm";
}

}  // namespace

BenchDrive::BenchDrive(const CompareSettings& settings)
    : scratch_(scratch_place(settings)),
      path_(settings.device),
      description_(settings.device),
      geometry_(settings.geometry) {
  chmod(scratch_.path().c_str(), 0711);  // PostgreSQL runs as another user
  if (settings.device.empty()) {
    attach_image(settings);
  } else if (!std::filesystem::is_block_file(path_)) {
    fail(ENOTBLK, "{}: is not a block device; leave out --device to use a scratch image", path_);
  }
  size_bytes_ = device::open_file_device(path_)->info().size_bytes;
  description_ += ", " + format_size(size_bytes_);
}

void BenchDrive::attach_image(const CompareSettings& settings) {
  if (std::filesystem::space(scratch_.path()).available < settings.size_bytes) {
    fail(ENOSPC, "{}: has no room for an image of {}; change --scratch or --size",
         scratch_place(settings), format_size(settings.size_bytes));
  }
  const std::string image = scratch_ / "image";
  device::create_image(image, round_down(settings.size_bytes, kMiB));
  // Or else whoever writes a place first would pay for the host's allocating it.
  raw_stream(*device::open_file_device(image), device::IoRequest::Kind::kWrite,
             settings.size_bytes);

  if (settings.model.empty()) {
    loop_.emplace(image, device::LoopOptions{.direct = true});
    description_ = "a plain loop device";
  } else {
    const std::string folder = scratch_.make_folder("served");
    server_.emplace(
        Words{"lfsdisk", "serve", fmt::format("sim:{}:{}", settings.model, image), folder}, folder,
        cli::Mounted::Kind::kDaemon);
    // A loop device has one sector size. With a smaller one than the drive's, some peers would
    // write parts of sectors, and lose a revolution that they would not lose on the real drive.
    const uint64_t sector_bytes = sim::load_model(settings.model).physical_sector_bytes;
    loop_.emplace(folder + "/disk",
                  device::LoopOptions{.direct = true, .sector_bytes = sector_bytes});
    description_ = fmt::format("an emulated drive ({})", settings.model);
  }
  path_ = loop_->path();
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
