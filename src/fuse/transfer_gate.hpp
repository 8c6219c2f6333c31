#pragma once

#include "base/budget.hpp"
#include "base/bytes.hpp"
#include "base/units.hpp"

namespace tracklfs::fuse {

// Serving a read or a write takes two or three times its size in memory, so only a few large ones
// are served at once. Reads never wait for writes, and small requests never wait.
class TransferGate {
 public:
  explicit TransferGate(uint64_t read_bytes) : reads_(read_bytes) {}

  // Waits for the turn of a request as the kernel sent it.
  Budget::Share admit(Bytes request);

 private:
  Budget reads_;
  Budget writes_{4 * kMiB};
  Budget copies_{2 * kMiB};
};

}  // namespace tracklfs::fuse
