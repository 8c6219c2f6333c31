#include "raid/parity_scrub.hpp"

#include <cstring>

#include "raid/copies.hpp"
#include "raid/row_grid.hpp"

namespace tracklfs::raid {

ParityScrub::ParityScrub(device::BlockDevice& device)
    : array_(as_array(device)), earlier_repairs_(repairs_so_far()) {
  if (array_ != nullptr) {
    array_->member_set().forget_unrepaired();
  }
}

bool ParityScrub::check(Extent extent) {
  if (array_ != nullptr && array_->is_mirror()) {
    return Copies(array_->member_set(), extent).agree();
  }
  // Any more are counted, and left for the next scrub.
  static constexpr size_t kMaxRemembered = 1'000'000;
  const uint64_t rows = wrong_.contains(extent) ? 0 : compare(extent, false);
  wrong_rows_ += rows;
  if (rows > 0 && wrong_.size() < kMaxRemembered) {
    wrong_[extent] = rows;
  }
  return true;
}

void ParityScrub::repair(const Progress& progress) {
  uint64_t done = 0;
  for (auto& [extent, rows] : wrong_) {
    if (!array_->member_set().repairing() || !carry_on(progress, done++, wrong_.size())) {
      break;
    }
    wrong_rows_ -= rows;
    rows = compare(extent, true);
    wrong_rows_ += rows;
  }
  if (array_ != nullptr) {
    array_->member_set().store_counts();
  }
}

uint64_t ParityScrub::wrong_rows() const {
  return wrong_rows_ + (array_ != nullptr ? array_->member_set().unrepaired_blocks() : 0);
}

std::string ParityScrub::complaint() const {
  if (array_ != nullptr && array_->is_mirror()) {
    return fmt::format("blocks of the mirror with a bad copy: {}", wrong_rows());
  }
  return fmt::format("rows of the array that are no longer redundant: {}", wrong_rows_);
}

uint64_t ParityScrub::repairs_so_far() const {
  return array_ != nullptr ? array_->member_set().repaired_blocks() : 0;
}

uint64_t ParityScrub::compare(Extent extent, bool rewrite) {
  uint64_t wrong = 0;
  while (extent.sectors > 0 && array_ != nullptr && !array_->degraded()) {
    MemberSet& member_set = array_->member_set();
    RowGrid grid(array_->map(), extent);
    const auto hold = array_->hold_writes(grid.extent());
    grid.load(member_set);
    // What could not be read was derived from the rest of its row, so it waits likewise.
    if (rewrite) {
      grid.repair_unreadable(member_set);
    }
    const size_t parity = grid.parity_member();
    for (uint64_t row = 0; row < grid.rows() && !array_->degraded(); ++row) {
      if (!grid.is_redundant(row)) {
        wrong += rewrite && grid.is_known(row) ? 0 : 1;
        continue;
      }
      std::array<std::byte, kBlockBytes> stored{};
      copy_bytes(stored, grid.block(parity, row));
      grid.derive(parity, row, 1);
      if (std::memcmp(stored.data(), grid.block(parity, row).data(), kBlockBytes) == 0) {
        continue;
      }
      if (rewrite) {
        grid.repair_parity(member_set, row);
      } else {
        ++wrong;
      }
    }
    extent = rest_of(extent, grid.extent());
  }
  return wrong;
}

}  // namespace tracklfs::raid
