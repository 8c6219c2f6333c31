#include "raid/healing.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "raid/row_grid.hpp"

namespace lfs {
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
  void confirm(Roster& roster, Bytes verified) {
    copy_bytes(grid_.column(member_), as_read_.bytes());
    grid_.copy_in(verified);
    for (uint64_t row = 0; row < grid_.rows(); ++row) {
      if (!same_bytes(grid_.block(member_, row), as_read_.bytes().subspan(row * kBlockBytes))) {
        grid_.repair(roster, member_, row);
      }
    }
  }

 private:
  RowGrid& grid_;
  size_t member_;
  AlignedBuffer as_read_;
};

}  // namespace

bool heal_from_mirrors(Roster& roster, Sector start, MutableBytes data,
                       const BlockDevice::Verifier& is_right) {
  const Sector place = roster.mirror_start() + start.value;
  std::vector<AlignedBuffer> copies;
  MemberBatch reads;
  for (size_t member = 0; member < roster.size(); ++member) {
    reads.add(member, roster.readable(member),
              IoRequest::read(place, copies.emplace_back(data.size()).bytes()));
  }
  reads.execute();

  const auto holds = [](const MemberBatch::Part& part, Bytes bytes) {
    return part.request.error == 0 && same_bytes(part.request.data, bytes);
  };
  Bytes chosen;
  ptrdiff_t most_votes = 0;
  for (const MemberBatch::Part& part : reads.parts()) {
    if (part.request.error != 0) {
      roster.note_read_error(part.member);
      continue;
    }
    const ptrdiff_t votes = std::ranges::count_if(
        reads.parts(), [&](const auto& other) { return holds(other, part.request.data); });
    if (votes > most_votes && is_right(part.request.data)) {
      chosen = part.request.data;
      most_votes = votes;
    }
  }
  if (chosen.empty()) {
    return false;
  }
  copy_bytes(data, chosen);

  // A member that is being rebuilt may have been given the copy that lost.
  MemberBatch writes;
  for (size_t member = 0; member < roster.size(); ++member) {
    const auto read = std::ranges::find(reads.parts(), member, &MemberBatch::Part::member);
    if (read == reads.parts().end() || !holds(*read, chosen)) {
      writes.add(member, roster.writable(member), IoRequest::write(place, chosen, true));
    }
  }
  // A power cut leaves some members a copy that is sound, but older. That is no fault of theirs.
  const auto culprit = [&](size_t member) {
    const auto read = std::ranges::find(reads.parts(), member, &MemberBatch::Part::member);
    const bool at_fault =
        read != reads.parts().end() && (read->request.error != 0 || !is_right(read->request.data));
    return at_fault ? std::optional(member) : std::nullopt;
  };
  if (!writes.parts().empty() && roster.prepare_to_repair()) {
    writes.execute();
    if (roster.settle(writes)) {
      for (const MemberBatch::Part& part : writes.parts()) {
        roster.count_repair(culprit(part.member), part.request.error == 0 ? 1 : 0);
      }
    }
  }
  return true;
}

bool heal_from_parity(Roster& roster, const StripeMap& map, Sector start, MutableBytes data,
                      const BlockDevice::Verifier& is_right) {
  const Extent extent{start, data.size() / kSectorBytes};
  std::deque<RowGrid> grids;
  for (Extent rest = extent; rest.sectors > 0; rest = rest_of(rest, grids.back().extent())) {
    grids.emplace_back(map, rest).load(roster);
  }
  const auto is_right_now = [&] {
    for (RowGrid& grid : grids) {
      grid.copy_out(bytes_for(grid.extent(), extent, data));
    }
    return is_right(data);
  };
  if (is_right_now()) {
    std::ranges::for_each(grids, [&](RowGrid& grid) { grid.repair_unreadable(roster); });
    return true;
  }
  for (size_t member = 0; member < roster.size(); ++member) {
    std::deque<Suspicion> suspicions;
    for (RowGrid& grid : grids) {
      suspicions.emplace_back(grid, member);
    }
    if (is_right_now()) {
      log(Severity::kWarning, "{}: held wrong bytes for the array's offset {}; parity had them",
          roster.statuses()[member].name, byte_offset(start));
      roster.examine(member);
      for (size_t index = 0; index < grids.size(); ++index) {
        suspicions[index].confirm(roster, bytes_for(grids[index].extent(), extent, data));
      }
      return true;
    }
  }
  return false;
}

}  // namespace lfs
