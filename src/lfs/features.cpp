#include "lfs/features.hpp"

namespace tracklfs::lfs {

void enable_feature(Parts& parts, uint64_t feature) {
  if (parts.store.transact(
          [&](const Transaction& tx) { return has_feature(tx, parts, feature); })) {
    return;
  }
  parts.current_super.change([&](Superblock& super) { super.incompatible_features |= feature; });
  parts.store.transact([&](Irreversible&) { parts.shape.incompatible_features |= feature; });
}

}  // namespace tracklfs::lfs
