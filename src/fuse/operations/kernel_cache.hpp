// Keeping what the kernel has cached in step with the volume.
#pragma once

#include "fuse/operations/request.hpp"

namespace tracklfs::fuse {

// Makes the kernel write back and drop an inode's pages, and drop its attributes. A length of 0
// reaches to the end. False if that could not be done.
//
// It waits for each page's lock and write-back. So a request must not call it for a page that it
// holds locked or is writing back, nor while it truncates, which holds write-back up. Writes, and
// whatever has replied already, leave it to an errand.
bool drop_pages(const Backend& backend, InodeNumber inode, uint64_t offset = 0,
                uint64_t length = 0);

// Takes no lock that a request could hold. False if the kernel does not have the inode.
bool drop_attributes(const Backend& backend, InodeNumber inode);

// Waits until the unlinked inodes that the kernel has let go of have given their space back. The
// kernel sends its forgets when it likes, and nobody else waits for them.
void await_forgets(const Backend& backend);

}  // namespace tracklfs::fuse
