// POSIX access control lists, in the form that the kernel gives their extended attributes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"

namespace tracklfs::fuse {

inline constexpr std::string_view kAccessAclName = "system.posix_acl_access";
inline constexpr std::string_view kDefaultAclName = "system.posix_acl_default";

class Acl {
 public:
  // Throws EINVAL if `encoded` is not an ACL.
  explicit Acl(std::string_view encoded);
  std::string encode() const;

  // The nine permission bits that stand for it. The group's are the mask, if it has one.
  uint32_t permissions() const;
  void set_permissions(uint32_t mode);

  // Whether it says no more than permissions() does.
  bool is_plain() const { return entries_.size() == 3; }

 private:
  struct Entry {
    le16 tag;
    le16 permissions;
    le32 id;
  };

  size_t index_of(uint16_t tag) const;

  std::vector<Entry> entries_;
  size_t owner_ = 0;  // indexes of the entries that the mode shows
  size_t group_ = 0;
  size_t others_ = 0;
};

}  // namespace tracklfs::fuse
