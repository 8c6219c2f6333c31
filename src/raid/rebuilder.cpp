#include "raid/rebuilder.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/quantity.hpp"
#include "raid/assembly.hpp"
#include "raid/member_copier.hpp"
#include "raid/planned_drive.hpp"

namespace tracklfs::raid {
namespace {

// An interrupted rebuild repeats at most this much, and a step.
constexpr uint64_t kBytesBetweenRecords = 256 * kMiB;

// The mirrored part. Where its start was moved, the addresses that it now lies on hold nothing.
std::vector<Extent> front_of(const StripeMap& map) {
  if (!map.is_identity()) {
    return {{Sector{0}, map.start().value}};
  }
  const Sector rest = kMovedFront.end() + kMovedFront.sectors;
  return {kMovedFront, {rest, map.start() - rest}};
}

// Copies extents step by step, and records how far it has come.
class Filler {
 public:
  // Told that all below an address is durable.
  using Recorder = std::function<void(Sector until)>;

  Filler(Array& array, size_t member, Drive drive, Recorder recorder)
      : map_(array.map()),
        copier_(array, member, std::move(drive)),
        recorder_(std::move(recorder)) {}

  // Extents come in address order. What lies below `done_until` was copied earlier.
  void add(std::span<const Extent> extents, Sector done_until) {
    for (const Extent extent : extents) {
      const Sector start = std::max(extent.start, end_);
      end_ = std::max(start, std::min(extent.end(), map_.end()));
      const Sector resumed = std::clamp(done_until, start, end_);
      total_bytes_ += (end_ - start) * kSectorBytes;
      done_bytes_ += (resumed - start) * kSectorBytes;
      if (resumed < end_) {
        left_.push_back({resumed, end_ - resumed});
      }
    }
  }

  RebuildResult run(const Progress& progress, const RebuildPace& pace) {
    while (!left_.empty() && carry_on(progress, done_bytes_, total_bytes_)) {
      const auto work = [&] { step(pace); };
      pace.run_in_turn ? pace.run_in_turn(work) : work();
      if (copier_.written_bytes() >= recorded_bytes_ + kBytesBetweenRecords) {
        record();
      }
    }
    left_.empty() ? copier_.flush() : record();
    return {left_.empty(), copier_.written_bytes(), copier_.lost_blocks()};
  }

 private:
  std::vector<Extent> next_pieces(uint64_t wanted_bytes) const {
    std::vector<Extent> pieces;
    uint64_t bytes = 0;
    for (const Extent extent : left_) {
      for (Extent rest = extent; rest.sectors > 0; rest = rest_of(rest, pieces.back())) {
        bytes += pieces.emplace_back(copier_.first_piece(rest)).bytes();
        if (bytes >= wanted_bytes) {
          return pieces;
        }
      }
    }
    return pieces;
  }

  void step(const RebuildPace& pace) {
    const auto should_yield = [&] { return pace.should_yield && pace.should_yield(); };
    std::vector<Extent> pieces = next_pieces(should_yield() ? 0 : pace.step_bytes);
    pieces.resize(copier_.copy(pieces, should_yield));
    for (const Extent piece : pieces) {
      done_bytes_ += piece.bytes();
      left_.front() = rest_of(left_.front(), piece);
      if (left_.front().sectors == 0) {
        left_.pop_front();
      }
    }
  }

  void record() {
    copier_.flush();
    recorder_(left_.empty() ? end_ : left_.front().start);
    recorded_bytes_ = copier_.written_bytes();
  }

  const StripeMap& map_;
  MemberCopier copier_;
  Recorder recorder_;
  std::deque<Extent> left_;
  Sector end_;
  uint64_t total_bytes_ = 0;
  uint64_t done_bytes_ = 0;
  uint64_t recorded_bytes_ = 0;
};

void require_writable_labels(const Array& array) {
  if (array.info().read_only) {
    fail(EROFS, "{}: is read-only, and a rebuild must write its labels", array.info().name);
  }
}

void prepare_to_fill(Array& array, const Drive& drive, std::span<const Extent> in_use) {
  invariant(std::ranges::is_sorted(in_use), "the extents in use are in address order");
  if (!drive) {
    fail(EIO, "{}: the new member has failed; use another drive", array.info().name);
  }
  if (!array.member_set().prepare_to_write()) {
    fail(EIO, "{}: cannot write the array's labels; check its members", array.info().name);
  }
}

// Places the new drive's chunks, and then calls `enrol` while no write is in flight.
std::optional<double> enrol_on_tracks(
    Array& array, size_t member, const Drive& drive, const TrackLearner& learn_tracks,
    const std::function<void(const std::optional<ChunkPlan>&)>& enrol) {
  const geom::TrackMap tracks =
      learn_tracks && !array.map().is_identity() ? learn_tracks() : geom::TrackMap();
  const ChunkPlacement placement =
      place_chunks_on(*drive, {array.member_set().label(), member}, array.map(), tracks);
  const auto hold = array.hold_writes(array.info().whole());
  enrol(placement.plan);
  return tracks.empty() ? std::nullopt : std::optional(placement.aligned_share);
}

}  // namespace

size_t member_to_rebuild(Array& array) {
  const std::optional<size_t> member = array.member_set().lacking();
  if (!member) {
    fail(EINVAL,
         "{}: every member is active, so there is nothing to rebuild; lfsctl replace moves one",
         array.info().name);
  }
  require_writable_labels(array);
  return *member;
}

void require_fit_for_place(const Array& array, size_t member, const device::BlockDevice& drive) {
  require_writable_labels(array);
  require_fit_for_array(drive);
  const uint64_t needed = byte_offset(array.map().member_end(member));
  if (drive.info().size_bytes < needed) {
    fail(ENOSPC, "{}: is too small: it has {} bytes, and member {} needs {} ({})",
         drive.info().name, drive.info().size_bytes, member + 1, needed, format_size(needed));
  }
}

std::optional<double> begin_rebuild(Array& array, const Drive& drive,
                                    const TrackLearner& learn_tracks) {
  const size_t member = member_to_rebuild(array);
  require_fit_for_place(array, member, *drive);
  MemberSet& member_set = array.member_set();
  if (const auto hold = array.hold_writes(array.info().whole());
      without_plan(member_set.writable(member)) == without_plan(drive) ||
      member_set.readmit(drive)) {
    return std::nullopt;
  }
  return enrol_on_tracks(array, member, drive, learn_tracks,
                         [&](const auto& plan) { member_set.replace(drive, plan); });
}

std::optional<double> begin_replacement(Array& array, size_t member, const Drive& drive,
                                        const TrackLearner& learn_tracks) {
  require_fit_for_place(array, member, *drive);
  MemberSet& member_set = array.member_set();
  member_set.readmit_successor(drive);
  if (const MemberSet::Successor successor = member_set.successor();
      without_plan(successor.drive) == without_plan(drive) && successor.member == member) {
    return std::nullopt;
  }
  return enrol_on_tracks(array, member, drive, learn_tracks, [&](const auto& plan) {
    member_set.enrol_successor(member, drive, plan);
  });
}

RebuildResult rebuild(Array& array, std::span<const Extent> in_use, const Progress& progress,
                      const RebuildPace& pace) {
  MemberSet& member_set = array.member_set();
  const std::optional<size_t> member = member_set.lacking();
  const Drive drive = member ? member_set.writable(*member) : nullptr;
  prepare_to_fill(array, drive, in_use);
  Filler filler(array, *member, drive,
                [&](Sector until) { member_set.record_rebuilt(drive, until); });
  const Sector done_until = member_set.label().rebuilt_until;
  filler.add(front_of(array.map()), done_until);
  filler.add(in_use, done_until);
  const RebuildResult result = filler.run(progress, pace);
  if (result.complete) {
    member_set.record_rebuilt(drive, std::nullopt);
  }
  return result;
}

// The mirrored part is copied again each time. It is written in place, so a crash may have left
// the successor with less of it than the member.
RebuildResult fill_successor(Array& array, std::span<const Extent> in_use, const Progress& progress,
                             const RebuildPace& pace) {
  MemberSet& member_set = array.member_set();
  const MemberSet::Successor successor = member_set.successor();
  prepare_to_fill(array, successor.drive, in_use);
  Filler filler(array, successor.member, successor.drive, [&](Sector until) {
    member_set.record_copied(std::max(until, successor.copied_until));
  });
  filler.add(front_of(array.map()), {});
  filler.add(in_use, successor.copied_until);
  return filler.run(progress, pace);
}

// Without its labels, the old drive cannot be taken for a member, or be mounted as half a mirror.
Drive finish_replacement(Array& array) {
  Drive retired;
  {
    const auto hold = array.hold_writes(array.info().whole());
    retired = without_plan(array.member_set().promote_successor());
  }
  try {
    if (retired) {
      erase_labels(*retired);
    }
    return retired;
  } catch (const Error& error) {
    log(Severity::kWarning, "{}; it has been replaced, but may still look like a member",
        error.what());
    return nullptr;
  }
}

}  // namespace tracklfs::raid
