// The rules on modes, owners and ACLs that FUSE leaves to the daemon. The kernel has already
// decided whether the caller may make the request.
#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "lfs/types.hpp"

namespace tracklfs::fuse {

struct Caller {
  uint32_t uid = 0;
  uint32_t gid = 0;
  uint32_t umask = 0;

  bool is_root() const { return uid == 0; }
};

// Null if there is none of that name.
const std::string* find_xattr(std::span<const lfs::Xattr> xattrs, std::string_view name);

// The mode, owners and ACLs of what `caller` creates with `mode` in a directory.
lfs::NewInode inherit_permissions(const lfs::Stat& directory,
                                  std::span<const lfs::Xattr> directory_xattrs,
                                  const Caller& caller, uint32_t mode);

// If `change` sets permissions, makes it set them in the ACL among `xattrs` too.
void keep_acl_in_step(std::span<const lfs::Xattr> xattrs, lfs::InodeChange& change);

// Sets the access ACL, and the permissions that it stands for.
lfs::InodeChange access_acl_change(uint32_t mode, std::string_view encoded, bool clear_setgid);

// The twelve permission bits that remain after a change of contents or owner. A setgid bit that
// grants nothing is kept for members of the file's group.
uint32_t without_set_id(uint32_t mode, const std::function<bool()>& caller_is_in_group);

// Makes `change` remove the file capabilities among `xattrs`, if there are any.
void drop_capabilities(std::span<const lfs::Xattr> xattrs, lfs::InodeChange& change);

}  // namespace tracklfs::fuse
