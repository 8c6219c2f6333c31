#include "fuse/transfer_gate.hpp"

#include <linux/fuse.h>

#include "fuse/wire.hpp"

namespace tracklfs::fuse {
namespace {

constexpr uint64_t kLargeReadBytes = 32 * kKiB;
// A heavy writer may wait for the cleaner, and light ones must be able to pass it.
constexpr uint64_t kLargeWriteBytes = 256 * kKiB;

template <typename Part>
const Part& part_at(Bytes request, size_t offset) {
  return *reinterpret_cast<const Part*>(request.data() + offset);
}

}  // namespace

Budget::Share TransferGate::admit(Bytes request) {
  switch (part_at<fuse_in_header>(request, 0).opcode) {
    case FUSE_READ: {
      const uint64_t size = part_at<fuse_read_in>(request, sizeof(fuse_in_header)).size;
      return {reads_, size >= kLargeReadBytes ? size : 0};
    }
    case FUSE_WRITE:
      return {writes_, request.size() >= kLargeWriteBytes ? request.size() : 0};
    case FUSE_COPY_FILE_RANGE:
      return {copies_, kMaxTransferBytes};
    default:
      return {reads_, 0};
  }
}

}  // namespace tracklfs::fuse
