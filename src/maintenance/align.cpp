#include "maintenance/align.hpp"

#include <algorithm>
#include <type_traits>

#include "base/error.hpp"
#include "geom/probe.hpp"
#include "lfs/log/cutter.hpp"

namespace tracklfs::maintenance {
namespace {

constexpr Duration kQuietBeforeProbing = std::chrono::milliseconds(500);
constexpr Duration kIdlePoll = std::chrono::milliseconds(100);
constexpr Duration kTimeBetweenCheckpoints = std::chrono::seconds(30);
// A slice of probing runs on beyond the page in hand, since long strides are what makes it quick.
constexpr Duration kSliceTime = std::chrono::seconds(3);
constexpr uint64_t kSliceSectors = 8 * kGiB / kSectorBytes;

using SegmentList = std::vector<lfs::SegmentEntry>;

class Aligner {
 public:
  Aligner(lfs::Volume& volume, cleaner::Cleaner& cleaner, const AlignOptions& options)
      : volume_(volume), cleaner_(cleaner), options_(options) {}

  AlignResult run() {
    cleaner_.clean(0, options_.progress);  // frees what has been deleted, and moves nothing
    const uint64_t aligned_before = aligned_sectors();
    const uint64_t pages = volume_.shape().usage_pages;
    // What has been probed is put to use, even when time is up.
    for (; page_ < pages && (page_start() < probed_to_ || may_go_on()) && result_.rotating;
         ++page_) {
      if (const std::optional<Extent> extent = unnoticed([this] { return extent_to_map(); })) {
        const geom::TrackMap& tracks = options_.tracks ? *options_.tracks : probe(*extent);
        while (unnoticed([&] { return recut(tracks); })) {
        }
      }
      if (volume_.clock().now() - saved_at_ > kTimeBetweenCheckpoints) {
        save();
      }
    }
    save();
    result_.complete = !stopped_;
    result_.aligned_bytes = (aligned_sectors() - aligned_before) * kSectorBytes;
    return result_;
  }

 private:
  // Reading the IFILE for this work is no sign that the volume is in use.
  template <typename Work>
  std::invoke_result_t<Work> unnoticed(const Work& work) {
    const bool was_quiet = is_quiet();
    const auto result = work();
    own_read_ = was_quiet ? volume_.last_device_read() : own_read_;
    return result;
  }

  uint64_t aligned_sectors() { return volume_.totals().aligned_sectors.value(); }

  Sector page_start() const { return volume_.segments().page_start(page_); }
  Sector page_end() const { return volume_.segments().page_start(page_ + 1); }

  bool may_go_on() {
    stopped_ = stopped_ || volume_.clock().now() - began_ >= options_.budget ||
               !carry_on(options_.progress, page_start().value, volume_.shape().volume_sectors);
    return !stopped_;
  }

  void save() {
    if (std::exchange(unsaved_, false)) {
      const std::unique_lock lock = cleaner_.lock_with_room(0);
      volume_.checkpoint(lfs::CheckpointReason::kUpkeep);
    }
    saved_at_ = volume_.clock().now();
  }

  static bool may_recut(const lfs::SegmentStatus& segment) {
    return segment.entry.is_empty() && !segment.entry.is_aligned() && !segment.open;
  }

  std::optional<Extent> extent_to_map() {
    lfs::Segments& segments = volume_.segments();
    segments.update();
    std::optional<Extent> extent;
    const lfs::UsageIndexEntry index_entry = segments.index_entry(page_);
    if (index_entry.empty_segments == 0 || index_entry.unaligned_segments == 0) {
      return extent;
    }
    segments.visit_page(page_, [&](const lfs::SegmentStatus& segment) {
      if (may_recut(segment)) {
        const Sector start = extent ? extent->start : segment.entry.extent().start;
        extent = {start, std::min(segment.entry.extent().end(), page_end()) - start};
      }
    });
    return extent;
  }

  // Other requests spoil the timings, so it waits for quiet, and drops a step that is disturbed.
  const geom::TrackMap& probe(Extent extent) {
    const Progress undisturbed = [this](uint64_t, uint64_t) { return may_go_on() && is_quiet(); };
    while (probed_to_ < extent.end() && may_go_on()) {
      if (!is_quiet()) {
        volume_.clock().sleep_for(kIdlePoll);
      } else if (!prober_) {
        start_prober(undisturbed);
      } else if (prober_->method() == geom::ProbeMethod::kNone) {
        result_.rotating = false;
        // Free space is blank on any new image, so that counts only where writes showed rotation.
        if (prober_->doubt() != geom::Doubt::kBlank ||
            volume_.superblock().revolution_nanoseconds > 0) {
          result_.doubt = prober_->doubt();
        }
        break;
      } else {
        const Extent ahead{std::max(probed_to_, extent.start), kSliceSectors};
        const geom::ProbeSlice slice = prober_->probe(ahead, kSliceTime, undisturbed);
        for (const geom::TrackRun& found : slice.tracks.runs()) {
          tracks_.append(found);
        }
        probed_to_ = slice.reached;
        if (slice.lost && is_quiet()) {
          result_.unmapped_bytes +=
              (extent.end() - std::min(probed_to_, extent.end())) * kSectorBytes;
          break;
        }
      }
    }
    return tracks_;
  }

  bool is_quiet() const {
    const TimePoint since = volume_.clock().now() - kQuietBeforeProbing;
    const TimePoint last_read = volume_.last_device_read();
    return volume_.last_change() <= since && (last_read <= since || last_read == own_read_);
  }

  void start_prober(const Progress& undisturbed) {
    try {
      prober_.emplace(volume_.device(), volume_.clock(), undisturbed);
    } catch (const Error& error) {
      if (error.code() != EINTR) {
        throw;
      }
    }
  }

  // The same segments, with each run that may be recut cut by `tracks`, if that aligns any.
  SegmentList cut_anew(std::span<const lfs::SegmentStatus> segments, const geom::TrackMap& tracks,
                       int64_t budget, lfs::Generation now) const {
    // One more fixed segment than the tracks need, so that the rest of the last is not left out.
    const std::optional<Extent> last = tracks.track_at(page_end() - 1);
    const Sector limit =
        (last ? last->end() : page_end()) + volume_.superblock().fixed_segment_sectors;
    SegmentList result;
    for (auto first = segments.begin(); first != segments.end();) {
      auto end = first;
      while (end != segments.end() && may_recut(*end) && end->entry.extent().start < limit &&
             budget > static_cast<int64_t>(end->entry.sectors / kSectorsPerBlock)) {
        budget -= static_cast<int64_t>(end++->entry.sectors / kSectorsPerBlock);
      }
      SegmentList cut;
      if (end != first) {
        const Extent run{first->entry.extent().start,
                         (end - 1)->entry.extent().end() - first->entry.extent().start};
        cut = lfs::SegmentCutter(volume_.superblock(), tracks, run).cut_before(run.end());
      }
      end = std::max(end, first + 1);
      if (std::ranges::none_of(cut, &lfs::SegmentEntry::is_aligned)) {
        cut.resize(static_cast<size_t>(end - first));
        std::ranges::transform(first, end, cut.begin(), &lfs::SegmentStatus::entry);
      } else {
        // The journal may point into a segment only once a checkpoint knows its bounds.
        for (lfs::SegmentEntry& segment : cut) {
          segment.emptied = now;
        }
      }
      result.insert(result.end(), cut.begin(), cut.end());
      first = end;
    }
    return result;
  }

  // Recut segments are out of use until a checkpoint, so one call may do only a part of the page.
  // False if it found nothing to do.
  bool recut(const geom::TrackMap& tracks) {
    const auto page_blocks =
        static_cast<int64_t>(volume_.superblock().page_sectors / kSectorsPerBlock);
    const lfs::Space::Status space = volume_.segments().space();
    if (space.headroom - space.watermarks.bulk_reserve < 2 * page_blocks) {
      save();
    }
    const auto recutter = [&](std::span<const lfs::SegmentStatus> before, int64_t budget,
                              lfs::Generation now) {
      SegmentList after = cut_anew(before, tracks, budget, now);
      const bool gains =
          std::ranges::count_if(after, &lfs::SegmentEntry::is_aligned) >
          std::ranges::count_if(before, &lfs::SegmentEntry::is_aligned, &lfs::SegmentStatus::entry);
      return gains ? std::optional(std::move(after)) : std::nullopt;
    };
    const std::unique_lock lock = cleaner_.lock_with_room(0);
    const bool changed = volume_.segments().recut(page_, recutter);
    unsaved_ = unsaved_ || changed;
    return changed;
  }

  lfs::Volume& volume_;
  cleaner::Cleaner& cleaner_;
  const AlignOptions& options_;
  const TimePoint began_ = volume_.clock().now();
  TimePoint saved_at_ = began_;
  TimePoint own_read_;
  std::optional<geom::TrackProber> prober_;
  geom::TrackMap tracks_;
  Sector probed_to_;
  uint64_t page_ = 0;
  bool unsaved_ = false;
  bool stopped_ = false;
  AlignResult result_;
};

}  // namespace

AlignResult align_segments(lfs::Volume& volume, cleaner::Cleaner& cleaner,
                           const AlignOptions& options) {
  return Aligner(volume, cleaner, options).run();
}

}  // namespace tracklfs::maintenance
