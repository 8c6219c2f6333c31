#include "raid/healing.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "raid/copies.hpp"
#include "raid/row_grid.hpp"

namespace tracklfs::raid {
namespace {

bool same_bytes(Bytes left, Bytes right) {
  return std::memcmp(left.data(), right.data(), left.size()) == 0;
}

// Replaces a member's blocks by what the others say, for as long as this lives.
class Suspicion {
 public:
  Suspicion(RowGrid& grid, size_t member)
      : grid_(grid), member_(member), as_read_(grid.column(member).size()) {
    copy_bytes(as_read_.bytes(), grid.column(member));
    for (uint64_t row = 0; row < grid.rows(); ++row) {
      if (grid.is_redundant(row)) {
        grid.derive(member, row, 1);
      }
    }
  }
  Suspicion(const Suspicion&) = delete;
  Suspicion& operator=(const Suspicion&) = delete;
  ~Suspicion() { copy_bytes(grid_.column(member_), as_read_.bytes()); }

  // Writes back what differs within the extent. What lies outside it has not been verified.
  void confirm(MemberSet& member_set, Bytes verified) {
    copy_bytes(grid_.column(member_), as_read_.bytes());
    grid_.copy_in(verified);
    for (uint64_t row = 0; row < grid_.rows(); ++row) {
      if (!same_bytes(grid_.block(member_, row), as_read_.bytes().subspan(row * kBlockBytes))) {
        grid_.repair(member_set, member_, row);
      }
    }
  }

 private:
  RowGrid& grid_;
  size_t member_;
  AlignedBuffer as_read_;
};

}  // namespace

bool heal_from_mirrors(MemberSet& member_set, Extent sectors, Sector start, MutableBytes data,
                       const device::BlockDevice::Verifier& is_right) {
  const Copies copies(member_set, sectors);
  const uint64_t offset = (start - sectors.start) * kSectorBytes;
  const auto copy_of = [&](size_t member) {
    return copies.of(member).empty() ? Bytes() : copies.of(member).subspan(offset, data.size());
  };
  const auto holds = [&](size_t member, Bytes bytes) {
    return !copy_of(member).empty() && same_bytes(copy_of(member), bytes);
  };
  std::optional<size_t> chosen;
  size_t max_votes = 0;
  for (size_t member = 0; member < member_set.size(); ++member) {
    const Bytes copy = copy_of(member);
    size_t votes = 0;
    for (size_t other = 0; other < member_set.size() && !copy.empty(); ++other) {
      votes += holds(other, copy) ? 1 : 0;
    }
    if (votes > max_votes && is_right(copy)) {
      chosen = member;
      max_votes = votes;
    }
  }
  if (!chosen) {
    return false;
  }
  copy_bytes(data, copy_of(*chosen));

  // A member that is being rebuilt may have been given the copy that lost.
  for (size_t member = 0; member < member_set.size(); ++member) {
    if (holds(member, data)) {
      continue;
    }
    // A power cut leaves some members a copy that is sound, but older. That is no fault of theirs.
    const Bytes copy = copy_of(member);
    const bool at_fault = copies.was_tried(member) && (copy.empty() || !is_right(copy));
    const bool is_data = start >= member_set.map().start();
    if (at_fault && is_data && !copy.empty()) {
      log(Severity::kWarning, "{}: held wrong bytes for the mirror's offset {}; another had them",
          member_set.statuses()[member].name, byte_offset(start));
      member_set.examine(member);
    }
    // What lies beside the data has not been verified, and this member's may be the right one.
    AlignedBuffer mended(sectors.bytes());
    copy_bytes(mended.bytes(), copies.of(copy.empty() ? *chosen : member));
    copy_bytes(mended.bytes().subspan(offset), data);
    if (rewrite_copy(member_set, member, sectors.start, mended.bytes())) {
      member_set.count_repair(at_fault ? std::optional(member) : std::nullopt, 1);
    } else if (at_fault && is_data && member_set.readable(member)) {
      member_set.note_unrepaired(start);
    }
  }
  return true;
}

bool heal_from_parity(MemberSet& member_set, const StripeMap& map, Sector start, MutableBytes data,
                      const device::BlockDevice::Verifier& is_right) {
  const Extent extent{start, data.size() / kSectorBytes};
  std::deque<RowGrid> grids;
  for (Extent rest = extent; rest.sectors > 0; rest = rest_of(rest, grids.back().extent())) {
    grids.emplace_back(map, rest).load(member_set);
  }
  const auto is_right_now = [&] {
    for (RowGrid& grid : grids) {
      grid.copy_out(bytes_for(grid.extent(), extent, data));
    }
    return is_right(data);
  };
  if (is_right_now()) {
    std::ranges::for_each(grids, [&](RowGrid& grid) { grid.repair_unreadable(member_set); });
    return true;
  }
  for (size_t member = 0; member < member_set.size(); ++member) {
    std::deque<Suspicion> suspicions;
    for (RowGrid& grid : grids) {
      suspicions.emplace_back(grid, member);
    }
    if (is_right_now()) {
      log(Severity::kWarning, "{}: held wrong bytes for the array's offset {}; parity had them",
          member_set.statuses()[member].name, byte_offset(start));
      member_set.examine(member);
      for (size_t index = 0; index < grids.size(); ++index) {
        suspicions[index].confirm(member_set, bytes_for(grids[index].extent(), extent, data));
      }
      return true;
    }
  }
  return false;
}

}  // namespace tracklfs::raid
