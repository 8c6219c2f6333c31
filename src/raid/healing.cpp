#include "raid/healing.hpp"

#include <algorithm>

#include "base/log.hpp"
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

bool heal_from_mirrors(MemberSet& member_set, Sector start, MutableBytes data,
                       const device::BlockDevice::Verifier& is_right) {
  const Sector place = member_set.mirror_start() + start.value;
  std::vector<AlignedBuffer> copies;
  MemberBatch reads;
  for (size_t member = 0; member < member_set.size(); ++member) {
    reads.add(member, member_set.readable(member),
              device::IoRequest::read(place, copies.emplace_back(data.size()).bytes()));
  }
  reads.execute();

  const auto holds = [](const MemberBatch::Part& part, Bytes bytes) {
    return part.request.error == 0 && same_bytes(part.request.data, bytes);
  };
  Bytes chosen;
  ptrdiff_t max_votes = 0;
  for (const MemberBatch::Part& part : reads.parts()) {
    if (part.request.error != 0) {
      member_set.note_read_error(part.member);
      continue;
    }
    const ptrdiff_t votes = std::ranges::count_if(
        reads.parts(), [&](const auto& other) { return holds(other, part.request.data); });
    if (votes > max_votes && is_right(part.request.data)) {
      chosen = part.request.data;
      max_votes = votes;
    }
  }
  if (chosen.empty()) {
    return false;
  }
  copy_bytes(data, chosen);

  // A member that is being rebuilt may have been given the copy that lost.
  MemberBatch writes;
  for (size_t member = 0; member < member_set.size(); ++member) {
    const auto read = std::ranges::find(reads.parts(), member, &MemberBatch::Part::member);
    if (read == reads.parts().end() || !holds(*read, chosen)) {
      writes.add(member, member_set.writable(member),
                 device::IoRequest::write(place, chosen, true));
    }
  }
  // A power cut leaves some members a copy that is sound, but older. That is no fault of theirs.
  const auto culprit = [&](size_t member) {
    const auto read = std::ranges::find(reads.parts(), member, &MemberBatch::Part::member);
    const bool at_fault =
        read != reads.parts().end() && (read->request.error != 0 || !is_right(read->request.data));
    return at_fault ? std::optional(member) : std::nullopt;
  };
  if (!writes.parts().empty() && member_set.prepare_to_repair()) {
    writes.execute();
    if (member_set.record_results(writes)) {
      for (const MemberBatch::Part& part : writes.parts()) {
        member_set.count_repair(culprit(part.member), part.request.error == 0 ? 1 : 0);
      }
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
