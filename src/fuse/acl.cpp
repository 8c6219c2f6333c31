#include "fuse/acl.hpp"

#include <algorithm>

namespace tracklfs::fuse {
namespace {

constexpr uint32_t kAclVersion = 2;
constexpr uint16_t kOwnerTag = 0x01;
constexpr uint16_t kGroupTag = 0x04;
constexpr uint16_t kMaskTag = 0x10;
constexpr uint16_t kOthersTag = 0x20;

}  // namespace

Acl::Acl(std::string_view encoded) {
  Bytes rest = text_bytes(encoded);
  if (rest.size() % sizeof(Entry) != sizeof(le32) || view_as<le32>(rest) != kAclVersion) {
    fail(EINVAL);
  }
  for (rest = rest.subspan(sizeof(le32)); !rest.empty(); rest = rest.subspan(sizeof(Entry))) {
    entries_.push_back(view_as<Entry>(rest));
  }
  owner_ = index_of(kOwnerTag);
  group_ = index_of(is_plain() ? kGroupTag : kMaskTag);
  others_ = index_of(kOthersTag);
}

size_t Acl::index_of(uint16_t tag) const {
  const auto found = std::ranges::find_if(entries_, [&](auto& entry) { return entry.tag == tag; });
  if (found == entries_.end()) {
    fail(EINVAL);
  }
  return found - entries_.begin();
}

std::string Acl::encode() const {
  std::string encoded(as_text(bytes_of(le32(kAclVersion))));
  encoded += as_text(std::as_bytes(std::span(entries_)));
  return encoded;
}

uint32_t Acl::permissions() const {
  const auto bits = [this](size_t index) { return entries_[index].permissions & 7U; };
  return bits(owner_) << 6 | bits(group_) << 3 | bits(others_);
}

void Acl::set_permissions(uint32_t mode) {
  entries_[owner_].permissions = mode >> 6 & 7;
  entries_[group_].permissions = mode >> 3 & 7;
  entries_[others_].permissions = mode & 7;
}

}  // namespace tracklfs::fuse
