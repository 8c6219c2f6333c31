#include "geom/scsi_target.hpp"

#include <fcntl.h>
#include <scsi/sg.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "device/sysfs_disk.hpp"

namespace tracklfs::geom {
namespace {

class SgIoTarget final : public ScsiTarget {
 public:
  explicit SgIoTarget(int descriptor) : descriptor_(descriptor) {}
  SgIoTarget(const SgIoTarget&) = delete;
  SgIoTarget& operator=(const SgIoTarget&) = delete;
  ~SgIoTarget() override { close(descriptor_); }

  bool send(Bytes command, Bytes data) override { return issue(command, SG_DXFER_TO_DEV, data); }
  bool receive(Bytes command, MutableBytes data) override {
    return issue(command, SG_DXFER_FROM_DEV, data);
  }

 private:
  bool issue(Bytes command, int direction, Bytes data) const {
    static constexpr unsigned kTimeoutMs = 30'000;
    std::array<unsigned char, 32> sense{};
    sg_io_hdr_t header{};
    header.interface_id = 'S';
    header.dxfer_direction = direction;
    header.cmd_len = static_cast<unsigned char>(command.size());
    header.cmdp = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(command.data()));
    header.dxfer_len = static_cast<unsigned>(data.size());
    header.dxferp = const_cast<std::byte*>(data.data());
    header.mx_sb_len = sense.size();
    header.sbp = sense.data();
    header.timeout = kTimeoutMs;
    return ioctl(descriptor_, SG_IO, &header) == 0 && (header.info & SG_INFO_OK_MASK) == SG_INFO_OK;
  }

  int descriptor_;
};

}  // namespace

// The device mapper passes SG_IO on as well, but to a drive whose addresses are not its own. A USB
// bridge has a SATA drive behind it, which cannot translate, and may hang on a command it lacks.
bool takes_diagnostics(const std::filesystem::path& drive_folder) {
  std::error_code absent;
  for (std::filesystem::path above = std::filesystem::canonical(drive_folder, absent);
       above.has_relative_path(); above = above.parent_path()) {
    if (std::filesystem::read_symlink(above / "subsystem", absent).filename() == "usb") {
      return false;
    }
  }
  return std::filesystem::exists(drive_folder / "device/scsi_disk", absent);
}

std::unique_ptr<ScsiTarget> open_scsi_target(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISBLK(status.st_mode) ||
      !takes_diagnostics(device::SysfsDisk(status.st_rdev).drive_folder())) {
    return nullptr;
  }
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  return descriptor < 0 ? nullptr : std::make_unique<SgIoTarget>(descriptor);
}

}  // namespace tracklfs::geom
