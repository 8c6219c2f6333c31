#include "device/block_device.hpp"

namespace lfs {
namespace {

void execute_checked(BlockDevice& device, IoRequest request) {
  device.execute(request);
  device.check(request);
}

}  // namespace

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
