#include "lfsbench/compare/scratch_drive.hpp"

#include <filesystem>

#include "base/quantity.hpp"
#include "device/file_device.hpp"
#include "device/image.hpp"
#include "lfsbench/compare/raw_limits.hpp"
#include "sim/drive_model.hpp"

namespace tracklfs::bench {

// A served image lives in memory, so that the host's disk adds nothing to the emulated times.
std::string scratch_place(const CompareSettings& settings) {
  if (!settings.scratch.empty()) {
    return settings.scratch;
  }
  return settings.model.empty() ? "/var/tmp" : "/dev/shm";
}

ScratchDrive::ScratchDrive(const CompareSettings& settings) : folder_(scratch_place(settings)) {
  if (std::filesystem::space(folder_.path()).available < settings.size_bytes) {
    fail(ENOSPC, "{}: has no room for an image of {}; change --scratch or --size",
         scratch_place(settings), format_size(settings.size_bytes));
  }
  const std::string image = folder_ / "image";
  device::create_image(image, round_down(settings.size_bytes, kMiB));
  // Or else whoever writes a place first would pay for the host's allocating it.
  raw_stream(*device::open_file_device(image), device::IoRequest::Kind::kWrite,
             settings.size_bytes);

  if (settings.model.empty()) {
    loop_.emplace(image, device::LoopOptions{.direct = true});
    return;
  }
  const std::string served = folder_.make_folder("served");
  server_.emplace(
      Words{"lfsdisk", "serve", fmt::format("sim:{}:{}", settings.model, image), served}, served,
      cli::Mounted::Kind::kDaemon);
  // A loop device has one sector size. With a smaller one than the drive's, some peers would
  // write parts of sectors, and lose a revolution that they would not lose on the real drive.
  const uint64_t sector_bytes = sim::load_model(settings.model).physical_sector_bytes;
  loop_.emplace(served + "/disk",
                device::LoopOptions{.direct = true, .sector_bytes = sector_bytes});
}

}  // namespace tracklfs::bench
