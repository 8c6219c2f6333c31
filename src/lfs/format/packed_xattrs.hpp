// A short list of extended attributes, as a string of bits that fits in its inode. The code favours
// what nearly every file on some systems has: an SELinux label, and inherited ACLs.
//
// A list that fits still does after an attribute is removed, an ACL's permissions change, or any
// value but a label or an ACL is replaced by one that is no longer. So none of those needs space.
#pragma once

#include <optional>
#include <vector>

#include "lfs/format/inode.hpp"
#include "lfs/types.hpp"

namespace tracklfs::lfs {

// In an inode these take the place of the attributes' root and, after it, of their length.
struct PackedXattrs {
  std::array<std::byte, sizeof(NarrowRoot::bytes)> front;
  le32 rest;

  static PackedXattrs in(const Inode& inode) { return {inode.xattrs.bytes, inode.xattr_bytes}; }
  void store_in(Inode& inode) const {
    inode.xattrs = {kInlineLevel, front};
    inode.xattr_bytes = rest;
  }
};

// None if they do not fit.
std::optional<PackedXattrs> pack_xattrs(const std::vector<Xattr>& xattrs);
// Throws EIO if they are malformed.
std::vector<Xattr> unpack_xattrs(const PackedXattrs& packed);

}  // namespace tracklfs::lfs
