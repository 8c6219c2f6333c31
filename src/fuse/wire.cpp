#include "fuse/wire.hpp"

#include <linux/fuse.h>

namespace tracklfs::fuse {
namespace {

// Older kernel headers have no names for these.
constexpr uint32_t kTmpfileOpcode = 51;
constexpr uint32_t kStatxOpcode = 52;
constexpr uint32_t kAllowIdmap = 1U << (40 - 32);  // in flags2

constexpr uint32_t kExtraFeatures =
    FUSE_PARALLEL_DIROPS | FUSE_HANDLE_KILLPRIV_V2 | FUSE_SETXATTR_EXT;

fuse_in_header& header_of(MutableBytes request) {
  return *reinterpret_cast<fuse_in_header*>(request.data());
}

template <typename Body>
Body& body_of(MutableBytes request) {
  return *reinterpret_cast<Body*>(request.data() + sizeof(fuse_in_header));
}

void rewrite_syncfs(MutableBytes& request) {
  request = {request.data(), sizeof(fuse_in_header) + sizeof(fuse_fsync_in)};
  header_of(request).opcode = FUSE_FSYNCDIR;
  header_of(request).len = static_cast<uint32_t>(request.size());
  body_of<fuse_fsync_in>(request) = {};
}

// Moves the front of the request up over the fields that FUSE_SETXATTR_EXT added.
void shorten_setxattr(MutableBytes& request) {
  constexpr size_t kAddedBytes = sizeof(fuse_setxattr_in) - FUSE_COMPAT_SETXATTR_IN_SIZE;
  std::memmove(request.data() + kAddedBytes, request.data(),
               sizeof(fuse_in_header) + FUSE_COMPAT_SETXATTR_IN_SIZE);
  request = request.subspan(kAddedBytes);
  header_of(request).len = static_cast<uint32_t>(request.size());
}

}  // namespace

bool is_destroy_request(Bytes request) {
  return reinterpret_cast<const fuse_in_header*>(request.data())->opcode == FUSE_DESTROY;
}

RequestExtras Wire::translate(MutableBytes& request) {
  RequestExtras extras;
  switch (header_of(request).opcode) {
    case FUSE_INIT: {
      const auto& offer = body_of<fuse_init_in>(request);
      extra_features_ = offer.flags & kExtraFeatures;
      idmap_ = idmap_ && (offer.flags & FUSE_INIT_EXT) != 0 && (offer.flags2 & kAllowIdmap) != 0;
      break;
    }
    case FUSE_WRITE:
      extras.clear_set_id =
          (body_of<fuse_write_in>(request).write_flags & FUSE_WRITE_KILL_SUIDGID) != 0;
      break;
    case FUSE_SETATTR:
      extras.clear_set_id = (body_of<fuse_setattr_in>(request).valid & FATTR_KILL_SUIDGID) != 0;
      break;
    case FUSE_SETXATTR:
      if ((extra_features_ & FUSE_SETXATTR_EXT) != 0) {
        const uint32_t flags = body_of<fuse_setxattr_in>(request).setxattr_flags;
        extras.clear_set_id = (flags & FUSE_SETXATTR_ACL_KILL_SGID) != 0;
        shorten_setxattr(request);
      }
      break;
    case FUSE_SYNCFS:
      extras.whole_volume = true;
      rewrite_syncfs(request);
      break;
    case kTmpfileOpcode:
      extras.unnamed = true;
      header_of(request).opcode = FUSE_CREATE;
      break;
    case kStatxOpcode:  // which begins as a getattr does
      extras.statx = true;
      header_of(request).opcode = FUSE_GETATTR;
      break;
    default:
      break;
  }
  return extras;
}

void Wire::amend_init_reply(MutableBytes body) const {
  auto* reply = reinterpret_cast<fuse_init_out*>(body.data());
  if (body.size() >= FUSE_COMPAT_22_INIT_OUT_SIZE) {
    reply->flags |= extra_features_;
  }
  if (idmap_ && body.size() >= sizeof *reply) {
    reply->flags |= FUSE_INIT_EXT;
    reply->flags2 |= kAllowIdmap;
  }
}

}  // namespace tracklfs::fuse
