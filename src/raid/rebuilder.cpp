#include "raid/rebuilder.hpp"

#include <algorithm>

#include "base/quantity.hpp"
#include "raid/assembly.hpp"
#include "raid/copies.hpp"

namespace tracklfs::raid {
namespace {

// An interrupted rebuild repeats at most this much.
constexpr uint64_t kBytesBetweenRecords = 256 * kMiB;

class Rebuilder {
 public:
  Rebuilder(Array& array, size_t member, Drive drive)
      : array_(array), member_set_(array.member_set()), member_(member), drive_(std::move(drive)) {}

  RebuildResult run(std::span<const Extent> in_use, const Progress& progress,
                    const RebuildPacer& pacer) {
    std::vector<Extent> extents{{Sector{0}, array_.map().start().value}};
    extents.insert(extents.end(), in_use.begin(), in_use.end());
    uint64_t total = 0;
    for (const Extent extent : extents) {
      total += extent.bytes();
    }
    Sector until = member_set_.label().rebuilt_until;
    uint64_t done = 0;
    for (const Extent extent : extents) {
      const Sector end = std::min(extent.end(), array_.map().end());
      for (until = std::max(until, extent.start); until < end;) {
        if (!carry_on(progress, done + (until - extent.start) * kSectorBytes, total)) {
          record(until);
          return result_;
        }
        const Extent rest{until, end - until};
        const auto step = [&] {
          until = array_.is_mirror() || until < array_.map().start() ? copy_mirrored(rest)
                                                                     : derive_rows(rest);
        };
        pacer ? pacer(step) : step();
        if (result_.written_bytes >= recorded_bytes_ + kBytesBetweenRecords) {
          record(until);
        }
      }
      done += extent.bytes();
    }
    record(std::nullopt);
    result_.complete = true;
    return result_;
  }

 private:
  // These two do the start of `extent`, and return where they stopped.
  Sector copy_mirrored(Extent extent) {
    extent.sectors = std::min(extent.sectors, kMiB / kSectorBytes);
    AlignedBuffer buffer(extent.bytes());
    const auto hold = array_.hold_writes(extent);
    if (const uint64_t lost = Copies(member_set_, extent).piece_together(buffer.bytes());
        lost > 0) {
      require_survivors();
      result_.lost_blocks += lost;
    }
    MemberBatch batch;
    add_for_copy(batch, member_set_, member_, drive_,
                 device::IoRequest::write(extent.start, buffer.bytes()));
    execute(batch);
    return extent.end();
  }

  Sector derive_rows(Extent extent) {
    RowGrid grid(array_.map(), extent);
    const auto hold = array_.hold_writes(grid.extent());
    grid.load(member_set_);
    uint64_t lost = 0;
    for (uint64_t row = 0; row < grid.rows(); ++row) {
      lost += grid.is_known(row) ? 0 : 1;
    }
    if (lost > 0) {
      require_survivors();
    }
    result_.lost_blocks += lost;
    execute(device::IoRequest::write(grid.start_on(member_), grid.column(member_)));
    return grid.extent().end();
  }

  // A bad sector costs its row. A drive that has gone may come back, so nothing is given up.
  void require_survivors() {
    for (size_t member = 0; member < member_set_.size(); ++member) {
      const Drive drive = member_set_.readable(member);
      if (drive && !has_label(*drive)) {
        fail(EIO, "{}: has stopped answering; reconnect it, and start the rebuild again",
             drive->info().name);
      }
    }
  }

  void execute(const device::IoRequest& request) {
    MemberBatch batch;
    batch.add(member_, drive_, request);
    execute(batch);
  }

  void execute(MemberBatch& batch) {
    batch.execute();
    if (!member_set_.record_results(batch) || member_set_.writable(member_) != drive_) {
      fail(EIO, "{}: failed during the rebuild; use another drive", drive_->info().name);
    }
    for (const MemberBatch::Part& part : batch.parts()) {
      result_.written_bytes += part.request.data.size();
    }
  }

  void record(std::optional<Sector> until) {
    execute(device::IoRequest::flush());
    member_set_.record_rebuilt(drive_, until);
    recorded_bytes_ = result_.written_bytes;
  }

  Array& array_;
  MemberSet& member_set_;
  size_t member_;
  Drive drive_;
  RebuildResult result_;
  uint64_t recorded_bytes_ = 0;
};

}  // namespace

size_t member_to_rebuild(Array& array) {
  const std::optional<size_t> member = array.member_set().lacking();
  if (!member) {
    fail(EINVAL, "{}: every member is active, so there is nothing to rebuild", array.info().name);
  }
  if (array.info().read_only) {
    fail(EROFS, "{}: is read-only, and a rebuild must write its labels", array.info().name);
  }
  return *member;
}

void require_fit_to_rebuild(Array& array, const device::BlockDevice& drive) {
  const size_t member = member_to_rebuild(array);
  require_fit_for_array(drive);
  const uint64_t needed = byte_offset(array.map().member_end(member));
  if (drive.info().size_bytes < needed) {
    fail(ENOSPC, "{}: is too small: it has {} bytes, and member {} needs {} ({})",
         drive.info().name, drive.info().size_bytes, member + 1, needed, format_size(needed));
  }
}

void begin_rebuild(Array& array, const Drive& drive) {
  require_fit_to_rebuild(array, *drive);
  MemberSet& member_set = array.member_set();
  const auto hold = array.hold_writes(array.info().whole());
  if (member_set.writable(member_to_rebuild(array)) != drive && !member_set.readmit(drive)) {
    member_set.replace(drive, array.map());
  }
}

RebuildResult rebuild(Array& array, std::span<const Extent> in_use, const Progress& progress,
                      const RebuildPacer& pacer) {
  invariant(std::ranges::is_sorted(in_use), "the extents in use are in address order");
  const std::optional<size_t> member = array.member_set().lacking();
  const Drive drive = member ? array.member_set().writable(*member) : nullptr;
  if (!drive) {
    fail(EIO, "{}: the new member has failed; use another drive", array.info().name);
  }
  if (!array.member_set().prepare_to_write()) {
    fail(EIO, "{}: cannot write the array's labels; check its members", array.info().name);
  }
  return Rebuilder(array, *member, drive).run(in_use, progress, pacer);
}

}  // namespace tracklfs::raid
