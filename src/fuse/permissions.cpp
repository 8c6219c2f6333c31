#include "fuse/permissions.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "fuse/acl.hpp"

namespace tracklfs::fuse {
namespace {

void inherit_acl(const std::string& default_acl, lfs::NewInode& inode) {
  Acl acl(default_acl);
  acl.set_permissions(acl.permissions() & inode.mode);
  inode.mode = (inode.mode & ~ACCESSPERMS) | acl.permissions();
  if (!acl.is_plain()) {
    inode.xattrs.push_back({std::string(kAccessAclName), acl.encode()});
  }
  if (S_ISDIR(inode.mode)) {
    inode.xattrs.push_back({std::string(kDefaultAclName), default_acl});
  }
}

}  // namespace

const std::string* find_xattr(std::span<const lfs::Xattr> xattrs, std::string_view name) {
  const auto found = std::ranges::find(xattrs, name, &lfs::Xattr::name);
  return found == xattrs.end() ? nullptr : &found->value;
}

lfs::NewInode inherit_permissions(const lfs::Stat& directory,
                                  std::span<const lfs::Xattr> directory_xattrs,
                                  const Caller& caller, uint32_t mode) {
  lfs::NewInode inode{.mode = mode, .uid = caller.uid, .gid = caller.gid};
  if ((directory.mode & S_ISGID) != 0) {
    inode.gid = directory.gid;
    inode.mode |= S_ISDIR(mode) ? S_ISGID : 0;
  }
  if (S_ISLNK(mode)) {
    return inode;
  }
  if (const std::string* default_acl = find_xattr(directory_xattrs, kDefaultAclName)) {
    inherit_acl(*default_acl, inode);
  } else {
    inode.mode &= ~(caller.umask & ACCESSPERMS);
  }
  return inode;
}

void keep_acl_in_step(std::span<const lfs::Xattr> xattrs, lfs::InodeChange& change) {
  const std::string* encoded = find_xattr(xattrs, kAccessAclName);
  if (change.permissions && encoded != nullptr) {
    Acl acl(*encoded);
    acl.set_permissions(*change.permissions);
    change.xattrs.push_back({std::string(kAccessAclName), acl.encode()});
  }
}

lfs::InodeChange access_acl_change(uint32_t mode, std::string_view encoded, bool clear_setgid) {
  const Acl acl(encoded);
  const uint32_t kept = S_ISUID | S_ISVTX | (clear_setgid ? 0 : S_ISGID);
  lfs::XattrEdit edit{.name = std::string(kAccessAclName)};
  if (!acl.is_plain()) {
    edit.value = encoded;
  }
  return {.permissions = (mode & kept) | acl.permissions(), .xattrs = {edit}};
}

uint32_t without_set_id(uint32_t mode, const std::function<bool()>& caller_is_in_group) {
  const bool keeps_setgid = (mode & (S_ISGID | S_IXGRP)) == S_ISGID && caller_is_in_group();
  return mode & (ACCESSPERMS | S_ISVTX | (keeps_setgid ? S_ISGID : 0));
}

void drop_capabilities(std::span<const lfs::Xattr> xattrs, lfs::InodeChange& change) {
  if (find_xattr(xattrs, lfs::kCapabilityName) != nullptr) {
    change.xattrs.push_back({.name = std::string(lfs::kCapabilityName)});
  }
}

}  // namespace tracklfs::fuse
