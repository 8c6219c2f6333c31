// Extended attributes, ACLs among them.
#include <sys/xattr.h>

#include "fuse/acl.hpp"
#include "fuse/operations/request.hpp"

namespace tracklfs::fuse {
namespace {

bool is_acl_name(std::string_view name) {
  return name == kAccessAclName || name == kDefaultAclName;
}

void check_xattr_name(std::string_view name) {
  for (const std::string_view prefix : {"user.", "trusted.", "security."}) {
    if (name == prefix) {
      fail(EINVAL);
    }
    if (name.starts_with(prefix)) {
      return;
    }
  }
  if (!is_acl_name(name)) {
    fail(EOPNOTSUPP);
  }
}

// With no room at all, the caller is asking for the size.
void reply_xattr_bytes(const Request& request, std::string_view bytes, size_t room) {
  if (room == 0) {
    fuse_reply_xattr(request.handle(), bytes.size());
  } else if (bytes.size() > room) {
    request.reply_error(ERANGE);
  } else {
    request.reply_bytes(bytes);
  }
}

void on_getxattr(Request& request, fuse_ino_t inode, const char* name, size_t room) {
  check_xattr_name(name);
  const std::vector<lfs::Xattr> xattrs = request.inodes().xattrs({inode});
  if (const std::string* value = find_xattr(xattrs, name)) {
    reply_xattr_bytes(request, *value, room);
  } else {
    request.reply_error(ENODATA);
  }
}

void on_listxattr(Request& request, fuse_ino_t inode, size_t room) {
  std::string names;
  for (const lfs::Xattr& xattr : request.inodes().xattrs({inode})) {
    if (!xattr.name.starts_with("trusted.") || request.caller().is_root()) {
      names += xattr.name;
      names += '\0';
    }
  }
  reply_xattr_bytes(request, names, room);
}

lfs::XattrEdit::Expect expectation_for(int flags) {
  if ((flags & XATTR_CREATE) != 0) {
    return lfs::XattrEdit::Expect::kAbsent;
  }
  return (flags & XATTR_REPLACE) != 0 ? lfs::XattrEdit::Expect::kPresent
                                      : lfs::XattrEdit::Expect::kAnything;
}

void on_setxattr(Request& request, fuse_ino_t inode, const char* name, const char* value,
                 size_t size, int flags) {
  check_xattr_name(name);
  lfs::InodeChange change;
  if (name == kAccessAclName) {
    change = access_acl_change(request.inodes().stat({inode}).mode, {value, size},
                               current_extras().clear_set_id);
  } else {
    change.xattrs.push_back({name, std::string(value, size), expectation_for(flags)});
  }
  request.inodes().change({inode}, change);
  request.commit_inode_if_promised({inode});
  request.reply_done();
}

void on_removexattr(Request& request, fuse_ino_t inode, const char* name) {
  check_xattr_name(name);
  const lfs::XattrEdit edit{.name = name,
                            .expect = expectation_for(is_acl_name(name) ? 0 : XATTR_REPLACE)};
  request.inodes().change({inode}, {.xattrs = {edit}});
  request.commit_inode_if_promised({inode});
  request.reply_done();
}

}  // namespace

void add_xattr_operations(fuse_lowlevel_ops& operations) {
  operations.getxattr = guarded<on_getxattr>;
  operations.listxattr = guarded<on_listxattr>;
  operations.setxattr = guarded<on_setxattr>;
  operations.removexattr = guarded<on_removexattr>;
}

}  // namespace tracklfs::fuse
