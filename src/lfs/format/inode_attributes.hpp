#pragma once

#include "lfs/format/inode.hpp"

namespace tracklfs::lfs {

// Completes a Stat or an InodeFrame with the fields that both take from an inode as they are.
template <typename Description>
Description with_attributes_of(const Inode& inode, Description description) {
  description.incarnation = inode.incarnation;
  description.mode = inode.mode;
  description.links = inode.links;
  description.uid = inode.uid;
  description.gid = inode.gid;
  description.device = inode.device;
  return description;
}

}  // namespace tracklfs::lfs
