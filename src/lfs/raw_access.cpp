#include "lfs/raw_access.hpp"

#include "lfs/io/read_into.hpp"

namespace tracklfs::lfs {

Bytes RawAccess::read_in_background(Extent extent, AlignedBuffer& buffer) const {
  const device::IoRequest request = read_into(volume_.arm(), extent, buffer);
  return request.error == 0 ? request.data : Bytes();
}

void RawAccess::write_placed_blocks() const {
  Parts& parts = volume_.parts_;
  parts.writer.write_through(
      store.transact([&](Irreversible& tx) { return parts.log.close_partials(tx); }));
}

}  // namespace tracklfs::lfs
