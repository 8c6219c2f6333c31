#include "lfs/features.hpp"

#include "lfs/io/fixed_area.hpp"

namespace tracklfs::lfs {

void enable_feature(Parts& parts, uint64_t feature) {
  const std::lock_guard lock(parts.superblock_mutex);
  if (parts.store.transact(
          [&](const Transaction& tx) { return has_feature(tx, parts, feature); })) {
    return;
  }
  parts.health.run_or_fail([&] {
    const ArmScheduler::Turn turn = parts.arm.background_turn();
    Superblock super = load_superblock(parts.device, true);
    super.incompatible_features |= feature;
    update_superblocks(parts.device, super);
  });
  parts.store.transact([&](Irreversible&) { parts.shape.incompatible_features |= feature; });
}

}  // namespace tracklfs::lfs
