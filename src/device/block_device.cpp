#include "device/block_device.hpp"

namespace lfs {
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

}  // namespace lfs
