// Computes the checksums of dirty blocks with the store's lock released, so that the transaction
// that places them is short. It computes those of the blocks that have changed since.
#pragma once

#include "lfs/store/store.hpp"

namespace tracklfs::lfs {

void checksum_dirty_data(Store& store);
// Of the files' metadata, but for the blocks with dirty children: placing those changes them.
void checksum_dirty_metadata(Store& store);

}  // namespace tracklfs::lfs
