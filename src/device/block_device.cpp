#include "device/block_device.hpp"

namespace tracklfs::device {
namespace {

void execute_checked(BlockDevice& device, IoRequest request) {
  device.execute(request);
  device.check(request);
}

}  // namespace

int refusal(const DeviceInfo& info, const IoRequest& request) {
  if (request.kind == IoRequest::Kind::kFlush) {
    return 0;
  }
  const bool inside =
      request.start <= info.whole().end() && info.whole().contains(request.extent());
  if (!inside || byte_offset(request.start) % info.logical_sector_bytes != 0 ||
      request.data.size() % info.logical_sector_bytes != 0) {
    return EINVAL;
  }
  return request.kind == IoRequest::Kind::kWrite && info.read_only ? EROFS : 0;
}

void require_fit_to_format(const DeviceInfo& info) {
  if (info.host_managed) {
    fail(EINVAL,
         "{}: is a host-managed zoned drive, on which the journal and the checkpoints cannot be "
         "rewritten in place; use another drive",
         info.name);
  }
  if (info.misaligned) {
    fail(EINVAL,
         "{}: starts inside one of the drive's {}-byte sectors, so a power cut during a write "
         "could destroy synced data beside it; partition the drive anew, with the alignment that "
         "fdisk suggests",
         info.name, info.physical_sector_bytes);
  }
}

void BlockDevice::allow_writing() {
  if (info().read_only) {
    fail(EROFS, "{}: it cannot be written", info().name);
  }
}

void BlockDevice::execute(IoRequest& request) {
  submit(request);
  wait(request);
}

void BlockDevice::check(const IoRequest& finished) const {
  if (finished.error == 0) {
    return;
  }
  if (finished.kind == IoRequest::Kind::kFlush) {
    fail(EIO, "{}: cannot flush: {}", info().name, error_text(finished.error));
  }
  fail(EIO, "{}: cannot {} {} bytes at offset {}: {}", info().name,
       finished.kind == IoRequest::Kind::kRead ? "read" : "write", finished.data.size(),
       byte_offset(finished.start), error_text(finished.error));
}

void BlockDevice::read(Sector start, MutableBytes data) {
  execute_checked(*this, IoRequest::read(start, data));
}

void BlockDevice::write(Sector start, Bytes data) {
  execute_checked(*this, IoRequest::write(start, data));
}

void BlockDevice::write_durably(Sector start, Bytes data) {
  execute_checked(*this, IoRequest::write(start, data, true));
}

void BlockDevice::flush() {
  execute_checked(*this, IoRequest::flush());
}

}  // namespace tracklfs::device
