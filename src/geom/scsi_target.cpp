#include "geom/scsi_target.hpp"

#include <fcntl.h>
#include <scsi/sg.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <array>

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

// The device mapper passes SG_IO on as well, but to a drive whose addresses are not its own.
bool is_scsi_disk(dev_t number) {
  const std::string folder = fmt::format("/sys/dev/block/{}:{}", major(number), minor(number));
  return access((folder + "/device/scsi_disk").c_str(), F_OK) == 0 ||
         access((folder + "/../device/scsi_disk").c_str(), F_OK) == 0;
}

}  // namespace

std::unique_ptr<ScsiTarget> open_scsi_target(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISBLK(status.st_mode) ||
      !is_scsi_disk(status.st_rdev)) {
    return nullptr;
  }
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  return descriptor < 0 ? nullptr : std::make_unique<SgIoTarget>(descriptor);
}

}  // namespace tracklfs::geom
