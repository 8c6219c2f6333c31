#include "lfs/io/current_superblock.hpp"

#include "lfs/format/checksum.hpp"
#include "lfs/io/far_superblocks.hpp"
#include "lfs/io/fixed_area.hpp"

namespace tracklfs::lfs {

void CurrentSuperblock::change(const std::function<void(Superblock&)>& edit) {
  const std::lock_guard lock(changing_);
  Superblock next = get();
  edit(next);
  set_checksum(std::as_writable_bytes(std::span(&next, 1)));
  health_.run_or_fail([&] {
    const ArmScheduler::Turn turn = arm_.background_turn();
    update_superblocks(device_, next, far_sectors_on(device_.info(), get()));
  });
  current_ = &versions_.emplace_back(next);
}

}  // namespace tracklfs::lfs
