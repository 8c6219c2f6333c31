// The parts of the kernel's protocol that libfuse 3.14 drops or does not know. Requests are
// rewritten into a form that it does know, and what that loses is handed on beside them.
#pragma once

#include <sys/stat.h>

#include <array>

#include "base/bytes.hpp"

namespace tracklfs::fuse {

inline constexpr size_t kMaxTransferBytes = 1 << 20;
inline constexpr size_t kMaxRequestBytes = kMaxTransferBytes + 4096;

struct RequestExtras {
  bool clear_set_id = false;  // of a write, a setattr or a new ACL: the caller may not keep them
  bool unnamed = false;       // this create is for O_TMPFILE
  bool whole_volume = false;  // this fsyncdir is a syncfs
  bool statx = false;         // this getattr is a statx
};

inline constexpr uint32_t kUnnamedCaller = UINT32_MAX;  // as a request's uid

struct StatxReply {
  uint64_t valid_seconds;
  std::array<uint64_t, 3> unused;
  struct statx attributes;
};
static_assert(sizeof(StatxReply) == 288);

bool is_destroy_request(Bytes request);

// Serves one connection. After the INIT reply it is safe from any thread.
class Wire {
 public:
  // With `idmap` the kernel allows idmapped mounts, and in return names the caller of a request
  // only if that creates an inode.
  explicit Wire(bool idmap) : idmap_(idmap) {}

  // Rewrites a request in place, and may use the bytes of its buffer that follow it.
  RequestExtras translate(MutableBytes& request);

  // Asks for the features that libfuse cannot ask for, where the kernel offered them.
  void amend_init_reply(MutableBytes body) const;

 private:
  bool idmap_;
  uint32_t extra_features_ = 0;
};

}  // namespace tracklfs::fuse
