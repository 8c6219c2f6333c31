#include "cleaner/align.hpp"

#include <algorithm>
#include <type_traits>

#include "base/error.hpp"
#include "geom/probe.hpp"
#include "lfs/log/cutter.hpp"

namespace lfs {
namespace {

constexpr Duration kQuietBeforeProbing = std::chrono::milliseconds(500);
constexpr Duration kIdlePoll = std::chrono::milliseconds(100);
constexpr Duration kTimeBetweenCheckpoints = std::chrono::seconds(30);
// A slice of probing runs on beyond the page in hand, since long strides are what makes it quick.
constexpr Duration kSliceTime = std::chrono::seconds(3);
constexpr uint64_t kSliceSectors = 8 * kGiB / kSectorBytes;

using Segments = std::vector<SegmentEntry>;

class Aligner {
 public:
  Aligner(Volume& volume, Cleaner& cleaner, const AlignOptions& options)
      : volume_(volume), parts_(volume.parts()), cleaner_(cleaner), options_(options) {}

  AlignResult run() {
    cleaner_.clean(0, options_.progress);  // frees what has been deleted, and moves nothing
    const uint64_t aligned_before = aligned_sectors();
    const uint64_t pages = parts_.super.usage_pages();
    // What has been probed is put to use, even when time is up.
    for (; page_ < pages && (page_start() < probed_to_ || may_go_on()) && result_.rotating;
         ++page_) {
      if (const std::optional<Extent> extent = unnoticed([this] { return extent_to_map(); })) {
        const TrackMap& tracks = options_.tracks ? *options_.tracks : probe(*extent);
        while (unnoticed([&] { return recut(tracks); })) {
        }
      }
      if (parts_.clock.now() - saved_at_ > kTimeBetweenCheckpoints) {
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
    own_read_ = was_quiet ? parts_.reader.last_read() : own_read_;
    return result;
  }

  uint64_t aligned_sectors() {
    return parts_.store.transact([&] { return parts_.store.totals().aligned_sectors.value(); });
  }

  Sector page_start() const { return {page_ * parts_.super.page_sectors}; }
  Sector page_end() const { return {(page_ + 1) * parts_.super.page_sectors}; }

  bool may_go_on() {
    stopped_ = stopped_ || parts_.clock.now() - began_ >= options_.budget ||
               !carry_on(options_.progress, page_start().value, parts_.super.volume_sectors);
    return !stopped_;
  }

  void save() {
    if (std::exchange(unsaved_, false)) {
      const std::unique_lock lock = cleaner_.lock_with_room(0);
      volume_.checkpointer().run();
    }
    saved_at_ = parts_.clock.now();
  }

  // Of this page and the next, since a track may reach across.
  Segments nearby_segments() const {
    Segments segments;
    for (uint64_t page = page_; page < std::min(page_ + 2, parts_.super.usage_pages()); ++page) {
      std::ranges::copy(parts_.usage.page(page).segments(), std::back_inserter(segments));
    }
    return segments;
  }

  bool may_recut(const SegmentEntry& segment) const {
    return segment.is_empty() && !segment.is_aligned() && !parts_.usage.is_open(segment);
  }

  std::optional<Extent> extent_to_map() {
    return parts_.store.transact([&] {
      parts_.usage.settle();
      std::optional<Extent> extent;
      const PageSummary summary = parts_.usage.summaries_from(page_).front();
      if (summary.empty_segments == 0 || summary.unaligned_segments == 0) {
        return extent;
      }
      for (const SegmentEntry& segment : parts_.usage.page(page_).segments()) {
        if (may_recut(segment)) {
          const Sector start = extent ? extent->start : segment.extent().start;
          extent = {start, std::min(segment.extent().end(), page_end()) - start};
        }
      }
      return extent;
    });
  }

  // Other requests spoil the timings, so it waits for quiet, and drops a step that is disturbed.
  const TrackMap& probe(Extent extent) {
    const Progress undisturbed = [this](uint64_t, uint64_t) { return may_go_on() && is_quiet(); };
    while (probed_to_ < extent.end() && may_go_on()) {
      if (!is_quiet()) {
        parts_.clock.sleep_for(kIdlePoll);
      } else if (!prober_) {
        start_prober(undisturbed);
      } else if (prober_->method() == ProbeMethod::kNone) {
        result_.rotating = false;
        break;
      } else {
        const Extent ahead{std::max(probed_to_, extent.start), kSliceSectors};
        const ProbeSlice slice = prober_->probe(ahead, kSliceTime, undisturbed);
        for (const TrackRun& found : slice.tracks.runs()) {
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
    const TimePoint since = parts_.clock.now() - kQuietBeforeProbing;
    const TimePoint last_read = parts_.reader.last_read();
    return volume_.mutator().last_change() <= since &&
           (last_read <= since || last_read == own_read_);
  }

  void start_prober(const Progress& undisturbed) {
    try {
      prober_.emplace(parts_.device, parts_.clock, undisturbed);
    } catch (const Error& error) {
      if (error.code() != EINTR) {
        throw;
      }
    }
  }

  // The same segments, with each run that may be recut cut by `tracks`, if that aligns any.
  Segments cut_anew(const Segments& segments, const TrackMap& tracks, int64_t budget) const {
    // One more fixed segment than the tracks need, so that the rest of the last is not left out.
    const std::optional<Extent> last = tracks.track_at(page_end() - 1);
    const Sector limit = (last ? last->end() : page_end()) + parts_.super.fixed_segment_sectors;
    Segments result;
    for (auto first = segments.begin(); first != segments.end();) {
      auto end = first;
      while (end != segments.end() && may_recut(*end) && end->extent().start < limit &&
             budget > static_cast<int64_t>(end->sectors / kSectorsPerBlock)) {
        budget -= static_cast<int64_t>(end++->sectors / kSectorsPerBlock);
      }
      Segments cut;
      if (end != first) {
        const Extent run{first->extent().start, (end - 1)->extent().end() - first->extent().start};
        cut = SegmentCutter(parts_.super, tracks, run).cut_before(run.end());
      }
      end = std::max(end, first + 1);
      if (std::ranges::none_of(cut, &SegmentEntry::is_aligned)) {
        cut.assign(first, end);
      } else {
        // The journal may point into a segment only once a checkpoint knows its bounds.
        for (SegmentEntry& segment : cut) {
          segment.emptied = parts_.store.generation();
        }
      }
      result.insert(result.end(), cut.begin(), cut.end());
      first = end;
    }
    return result;
  }

  // Recut segments are out of use until a checkpoint, so one call may do only a part of the page.
  // False if it found nothing to do.
  bool recut(const TrackMap& tracks) {
    const auto page_blocks = static_cast<int64_t>(parts_.super.page_sectors / kSectorsPerBlock);
    const auto budget = [&] { return parts_.space.headroom() - parts_.space.marks().bulk_reserve; };
    if (parts_.store.transact(budget) < 2 * page_blocks) {
      save();
    }
    const std::unique_lock lock = cleaner_.lock_with_room(0);
    return parts_.store.transact([&] {
      parts_.usage.settle();
      const Segments before = nearby_segments();
      const Segments after = cut_anew(before, tracks, budget());
      const auto count_aligned = [](const Segments& segments) {
        return std::ranges::count_if(segments, &SegmentEntry::is_aligned);
      };
      if (count_aligned(after) <= count_aligned(before) || !fits(after)) {
        return false;
      }
      write_pages(before);  // may miss; afterwards both pages are dirty, so the change is whole
      write_pages(after);
      parts_.allocator.reset();
      unsaved_ = true;
      return true;
    });
  }

  std::span<const SegmentEntry> part_in(uint64_t page, const Segments& segments) const {
    const auto page_of = [this](const SegmentEntry& segment) {
      return parts_.usage.page_of(segment.extent().start);
    };
    return std::ranges::equal_range(segments, page, {}, page_of);
  }

  bool fits(const Segments& segments) const {
    const size_t here = part_in(page_, segments).size();
    const size_t next = part_in(page_ + 1, segments).size();
    const uint64_t longest = std::ranges::max(segments, {}, &SegmentEntry::sectors).sectors;
    return here + next == segments.size() && std::max(here, next) <= kSegmentsPerPage &&
           parts_.space.allows_segments_of(longest);
  }

  void write_pages(const Segments& segments) {
    for (uint64_t page = page_; page < std::min(page_ + 2, parts_.super.usage_pages()); ++page) {
      parts_.usage.recut(page, part_in(page, segments));
    }
  }

  Volume& volume_;
  Parts& parts_;
  Cleaner& cleaner_;
  const AlignOptions& options_;
  const TimePoint began_ = parts_.clock.now();
  TimePoint saved_at_ = began_;
  TimePoint own_read_;
  std::optional<TrackProber> prober_;
  TrackMap tracks_;
  Sector probed_to_;
  uint64_t page_ = 0;
  bool unsaved_ = false;
  bool stopped_ = false;
  AlignResult result_;
};

}  // namespace

AlignResult align_segments(Volume& volume, Cleaner& cleaner, const AlignOptions& options) {
  return Aligner(volume, cleaner, options).run();
}

}  // namespace lfs
