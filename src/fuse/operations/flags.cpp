// The flags of chattr and lsattr, which come in two encodings. The kernel has checked that the
// caller may set them, and lfs/ops/protection.hpp enforces them.
#include <sys/ioctl.h>

#include <array>
#include <cstring>

#include "fuse/operations/kernel_cache.hpp"

namespace tracklfs::fuse {
namespace {

// As struct fsxattr in linux/fs.h, whose other names clash with the C library's.
struct ExtendedFlags {
  uint32_t flags;
  uint32_t extent_size;
  uint32_t extents;
  uint32_t project;
  uint32_t copy_extent_size;
  std::array<uint32_t, 2> unused;
};

// These two carry 32 bits, whatever their numbers say. Only the kernel's own request does that: a
// program that gets past its checks, with the number for another word size, is not answered.
constexpr unsigned kGetFlagsIoctl = _IOR('f', 1, uint64_t);
constexpr unsigned kSetFlagsIoctl = _IOW('f', 2, uint64_t);
constexpr unsigned kGetExtendedFlagsIoctl = _IOR('X', 31, ExtendedFlags);
constexpr unsigned kSetExtendedFlagsIoctl = _IOW('X', 32, ExtendedFlags);

// Linux's bits for kImmutable, kAppendOnly, kNoDump and kNoAccessTime.
using FlagEncoding = std::array<uint32_t, 4>;
constexpr FlagEncoding kPlainEncoding{0x10, 0x20, 0x40, 0x80};
constexpr FlagEncoding kExtendedEncoding{0x08, 0x10, 0x80, 0x40};

// These two, chattr's c and m, stand for the setting of compression. Only the plain encoding has
// them.
constexpr uint32_t kCompressFlag = 0x4;
constexpr uint32_t kNoCompressFlag = 0x400;
constexpr uint32_t kCompressionFlags = kCompressFlag | kNoCompressFlag;

uint32_t compression_flag_of(lfs::Compression setting) {
  if (setting.is_on()) {
    return kCompressFlag;
  }
  return setting.is_set() ? kNoCompressFlag : 0;
}

// A flag that is added replaces the other one.
lfs::Compression decode_compression(uint32_t encoded, lfs::Compression present,
                                    lfs::Compression of_mount) {
  using Method = lfs::Compression::Method;
  switch (encoded & kCompressionFlags & ~compression_flag_of(present)) {
    case 0:
      return (encoded & kCompressionFlags) != 0 ? present : lfs::Compression{};
    case kCompressFlag:
      return of_mount.is_on() ? of_mount : lfs::Compression{Method::kZstd};
    case kNoCompressFlag:
      return {Method::kOff};
    default:
      fail(EINVAL);
  }
}

uint32_t encode_flags(unsigned flags, const FlagEncoding& encoding) {
  uint32_t encoded = 0;
  for (size_t bit = 0; bit < encoding.size(); ++bit) {
    encoded |= (flags >> bit & 1) * encoding[bit];
  }
  return encoded;
}

uint8_t decode_flags(uint32_t encoded, const FlagEncoding& encoding) {
  unsigned flags = 0;
  for (size_t bit = 0; bit < encoding.size(); ++bit) {
    flags |= (encoded & encoding[bit]) != 0 ? 1U << bit : 0;
    encoded &= ~encoding[bit];
  }
  if (encoded != 0) {
    fail(EOPNOTSUPP);
  }
  return static_cast<uint8_t>(flags);
}

void set_flags(const Request& request, const lfs::Stat& stat, uint8_t flags,
               lfs::Compression compression) {
  const InodeNumber inode = stat.inode;
  if (flags != stat.flags) {
    request.require_right_to_use(lfs::kFeatureFileFlags);
  }
  const auto set_compression = [&] {
    if (compression != stat.compression) {
      request.require_right_to_use(lfs::kFeatureCompression);
      request.inodes().set_compression(inode, compression);
    }
  };
  // The setting can change only while the file is not immutable.
  const bool was_immutable = (stat.flags & lfs::kImmutable) != 0;
  if (!was_immutable) {
    set_compression();
  }
  if (flags != stat.flags) {
    if (S_ISREG(stat.mode) && (flags & ~stat.flags & lfs::kProtectingFlags) != 0) {
      drop_pages(request.backend(), inode);  // what mappings have stored so far is allowed
    }
    request.inodes().set_flags(inode, flags);
  }
  if (was_immutable) {
    set_compression();
  }
  if (flags != stat.flags || compression != stat.compression) {
    drop_attributes(request.backend(), inode);  // the change time has moved
    request.commit_inode_if_promised(inode);
  }
  fuse_reply_ioctl(request.handle(), 0, nullptr, 0);
}

template <typename Argument>
Argument ioctl_argument(Bytes input) {
  Argument argument{};
  if (input.size() != sizeof argument) {
    fail(ENOTTY);
  }
  std::memcpy(&argument, input.data(), sizeof argument);
  return argument;
}

}  // namespace

bool serve_flags_ioctl(const Request& request, InodeNumber inode, unsigned command, Bytes input) {
  const auto reply = [&](const auto& result) {
    fuse_reply_ioctl(request.handle(), 0, &result, sizeof result);
  };
  switch (command) {
    case kGetFlagsIoctl: {
      const lfs::Stat stat = request.inodes().stat(inode);
      reply(encode_flags(stat.flags, kPlainEncoding) | compression_flag_of(stat.compression));
      return true;
    }
    case kGetExtendedFlagsIoctl:
      reply(ExtendedFlags{.flags =
                              encode_flags(request.inodes().stat(inode).flags, kExtendedEncoding)});
      return true;
    case kSetFlagsIoctl: {
      const auto wanted = ioctl_argument<uint32_t>(input);
      const lfs::Stat stat = request.inodes().stat(inode);
      set_flags(
          request, stat, decode_flags(wanted & ~kCompressionFlags, kPlainEncoding),
          decode_compression(wanted, stat.compression, request.backend().volume.compression()));
      return true;
    }
    case kSetExtendedFlagsIoctl: {
      const auto wanted = ioctl_argument<ExtendedFlags>(input);
      if ((wanted.extent_size | wanted.project | wanted.copy_extent_size) != 0) {
        fail(EOPNOTSUPP);
      }
      const lfs::Stat stat = request.inodes().stat(inode);
      set_flags(request, stat, decode_flags(wanted.flags, kExtendedEncoding), stat.compression);
      return true;
    }
    default:
      return false;
  }
}

}  // namespace tracklfs::fuse
