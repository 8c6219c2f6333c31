#include "lfs/upkeep/resizer.hpp"

#include <algorithm>
#include <set>

#include "base/aligned_buffer.hpp"
#include "base/log.hpp"
#include "lfs/io/stripes.hpp"
#include "lfs/log/cutter.hpp"
#include "lfs/store/tree.hpp"

namespace tracklfs::lfs {
namespace {

uint64_t excess(uint64_t value, uint64_t limit) {
  return value - std::min(value, limit);
}

}  // namespace

// A segment may reach into the next page's range.
Resizer::PageRange Resizer::pages_over(Extent extent) const {
  return {excess(parts_.usage.page_of(extent.start), 1),
          std::min(divide_up(extent.end().value, parts_.super.page_sectors),
                   parts_.current_super.get().shape().usage_pages)};
}

std::vector<SegmentEntry> Resizer::segments_of(const Transaction& tx, uint64_t page) const {
  const auto segments = parts_.usage.page(tx, page).segments();
  return {segments.begin(), segments.end()};
}

std::vector<SegmentEntry> Resizer::last_first(const Transaction& tx, uint64_t page,
                                              Extent extent) const {
  std::vector<SegmentEntry> segments = segments_of(tx, page);
  std::erase_if(segments,
                [&](const SegmentEntry& each) { return !each.extent().overlaps(extent); });
  std::ranges::reverse(segments);
  return segments;
}

uint64_t Resizer::capacity_over(std::span<const Extent> extents) {
  std::set<uint64_t> pages;
  for (const Extent extent : extents) {
    for (auto [page, end] = pages_over(extent); page < end; ++page) {
      pages.insert(page);
    }
  }
  uint64_t blocks = 0;
  for (const uint64_t page : pages) {
    parts_.store.transact([&](const Transaction& tx) {
      for (const SegmentEntry& segment : parts_.usage.page(tx, page).segments()) {
        if (std::ranges::any_of(extents,
                                [&](Extent each) { return each.overlaps(segment.extent()); })) {
          blocks += blocks_fitting(segment.sectors, parts_.super);
        }
      }
    });
  }
  return blocks;
}

uint64_t Resizer::lacking_for(uint64_t capacity, uint64_t pages) {
  return parts_.store.transact([&](const Transaction& tx) {
    return parts_.space.lacking_to_shrink(tx, capacity,
                                          excess(parts_.usage.stored_pages(tx), pages));
  });
}

uint64_t Resizer::limit_to(uint64_t capacity, uint64_t pages) {
  return parts_.store.transact([&](Irreversible& tx) {
    const uint64_t spare_pages = excess(parts_.usage.stored_pages(tx), pages);
    const uint64_t lacking = parts_.space.lacking_to_shrink(tx, capacity, spare_pages);
    if (lacking == 0) {
      parts_.space.anticipate_shrinking(tx, capacity, spare_pages);
    }
    return lacking;
  });
}

void Resizer::release_limit() {
  parts_.store.transact([&](Irreversible& tx) { parts_.space.end_shrinking(tx); });
}

size_t Resizer::drop(Irreversible& tx, uint64_t page, std::span<const SegmentEntry> segments) {
  if (segments.empty()) {
    return 0;
  }
  std::vector<SegmentEntry> kept = segments_of(tx, page);
  std::erase_if(kept, [&](const SegmentEntry& segment) {
    return std::ranges::count(segments, segment.extent(), &SegmentEntry::extent) > 0;
  });
  parts_.usage.recut(tx, page, kept);
  parts_.allocator.reset(tx);
  return segments.size();
}

// Free ones go only as far as writers can do without them.
size_t Resizer::drop_empty(uint64_t page, Extent extent) {
  std::vector<SegmentEntry> empty;
  parts_.store.transact([&](Irreversible& tx) {
    parts_.usage.apply_changes(tx);
    empty.clear();
    int64_t budget = parts_.space.headroom(tx) - parts_.space.watermarks(tx).bulk_reserve;
    for (const SegmentEntry& segment : last_first(tx, page, extent)) {
      const bool is_free = parts_.usage.is_free(segment);
      budget -= is_free ? static_cast<int64_t>(segment.sectors / kSectorsPerBlock) : 0;
      if (is_free ? budget >= 0 || empty.empty()
                  : segment.is_empty() && !parts_.usage.is_open(segment)) {
        empty.push_back(segment);
      }
    }
    drop(tx, page, empty);
  });
  for (const SegmentEntry& segment : empty) {
    twins_.note_restored(segment.extent());
  }
  return empty.size();
}

// Half of the room is left for the metadata that moving dirties.
std::vector<Extent> Resizer::hold_some(uint64_t page, Extent extent) {
  static constexpr size_t kMaxHeld = 16;
  return parts_.store.transact([&](Irreversible& tx) {
    parts_.usage.apply_changes(tx);
    for (const SegmentEntry& segment : last_first(tx, page, extent)) {
      if (parts_.usage.is_open(segment)) {
        parts_.log.close_segment(tx, segment.extent().start);
      }
    }
    parts_.usage.apply_changes(tx);
    int64_t budget =
        std::min((parts_.space.headroom(tx) - parts_.space.watermarks(tx).cleaning_reserve) / 2,
                 static_cast<int64_t>(parts_.limits.cleaning_batch_blocks));
    std::vector<Extent> held;
    for (const SegmentEntry& segment : last_first(tx, page, extent)) {
      budget -= static_cast<int64_t>(segment.live_sectors / kSectorsPerBlock);
      if (!parts_.usage.is_free(segment) && held.size() < kMaxHeld &&
          (budget >= 0 || held.empty())) {
        parts_.usage.set_held(tx, segment, true);
        held.push_back(segment.extent());
      }
    }
    return held;
  });
}

// A copy becomes empty with its original.
SegmentEntry Resizer::original_of(const Transaction& tx, const SegmentEntry& segment) const {
  return segment.is_copy() ? parts_.usage.segment_at(tx, Sector{segment.twin}) : segment;
}

// The log's copy of the checkpoint record cannot be moved, but dies with the next checkpoint.
std::vector<SegmentEntry> Resizer::victims_for(std::span<const Extent> held) {
  std::vector<SegmentEntry> victims;
  const auto list_them = [&](Irreversible& tx) {
    parts_.usage.apply_changes(tx);
    victims.clear();
    for (const Extent extent : held) {
      const SegmentEntry victim = original_of(tx, parts_.usage.segment_at(tx, extent.start));
      if (!victim.is_empty() &&
          std::ranges::count(victims, victim.extent(), &SegmentEntry::extent) == 0) {
        victims.push_back(victim);
      }
    }
    return std::ranges::any_of(victims, [&](const SegmentEntry& victim) {
      return victim.extent().contains(Sector{tx.state().log_copy});
    });
  };
  if (parts_.store.transact(list_them)) {
    checkpointer_.run(CheckpointReason::kUpkeep);
    parts_.store.transact(list_them);
  }
  std::ranges::sort(victims, {}, &SegmentEntry::extent);
  return victims;
}

size_t Resizer::drop_or_release(uint64_t page, std::span<const Extent> held) {
  std::vector<SegmentEntry> empty;
  parts_.store.transact([&](Irreversible& tx) {
    parts_.usage.apply_changes(tx);
    const std::vector<SegmentEntry> segments = segments_of(tx, page);
    parts_.usage.recut(tx, page, segments);  // may miss; afterwards the page is dirty
    for (const SegmentEntry& segment : segments) {
      if (std::ranges::count(held, segment.extent()) > 0) {
        parts_.usage.set_held(tx, segment, false);
        if (segment.is_empty()) {
          empty.push_back(segment);
        }
      }
    }
    drop(tx, page, empty);
  });
  for (const SegmentEntry& segment : empty) {
    twins_.note_restored(segment.extent());
  }
  return empty.size();
}

std::optional<size_t> Resizer::vacate_some(uint64_t page, Extent extent, const Mover& move) {
  if (const size_t dropped = drop_empty(page, extent); dropped > 0) {
    return dropped;
  }
  const std::vector<Extent> held = hold_some(page, extent);
  if (held.empty()) {
    const bool is_vacant = parts_.store.transact(
        [&](const Transaction& tx) { return last_first(tx, page, extent).empty(); });
    return is_vacant ? std::nullopt : std::optional<size_t>(0);
  }
  try {
    if (const std::vector<SegmentEntry> victims = victims_for(held); !victims.empty()) {
      move(victims);
    }
  } catch (const Error&) {
    drop_or_release(page, held);
    throw;
  }
  return drop_or_release(page, held);
}

void Resizer::erase_page(uint64_t page) {
  parts_.store.transact([&](Irreversible& tx) { parts_.usage.erase_last_page(tx, page); });
}

// A page must have room for them all, and longer ones than the volume has would raise its reserves.
// An array's segments are its whole stripes.
std::vector<SegmentEntry> Resizer::cut_gap(Extent gap, Sector before,
                                           uint64_t longest_sectors) const {
  static constexpr uint64_t kSegmentsForAPage = 120;
  Superblock super = parts_.current_super.get();
  const uint64_t sectors =
      std::max(std::min<uint64_t>(super.fixed_segment_sectors, longest_sectors),
               super.page_sectors / kSegmentsForAPage);
  super.fixed_segment_sectors =
      static_cast<uint32_t>(round_up(sectors, super.write_unit_bytes / kSectorBytes));
  const geom::TrackMap stripes = list_stripes(parts_.device, gap);
  std::vector<SegmentEntry> segments = SegmentCutter(super, stripes, gap).cut_before(before);
  std::erase_if(segments,
                [&](const SegmentEntry& each) { return !stripes.empty() && !each.is_aligned(); });
  return segments;
}

void Resizer::fill_page(uint64_t page) {
  // A checkpoint that must read a page to place the others wastes the places that it had taken.
  static constexpr uint64_t kPagesPerCheckpoint = 4096;
  const Extent range{Sector{page * parts_.super.page_sectors}, parts_.super.page_sectors};
  const Extent area = parts_.shape.segment_area;
  const bool is_short = parts_.store.transact([&](Irreversible& tx) {
    parts_.usage.apply_changes(tx);
    Sector next = std::max(range.start, area.start);
    if (page > 0 && parts_.usage.page(tx, page - 1).count > 0) {
      next = std::max(next, segments_of(tx, page - 1).back().extent().end());
    }
    Sector end =
        std::min({area.end(), parts_.device.info().whole().end(), range.end() + range.sectors});
    if (parts_.usage.page(tx, page + 1).count > 0) {
      end = segments_of(tx, page + 1).front().extent().start;
    }

    const std::vector<SegmentEntry> present = segments_of(tx, page);
    std::vector<SegmentEntry> added;
    const auto cut_until = [&](Sector limit) {
      if (next < limit) {
        std::ranges::copy(
            cut_gap({next, limit - next}, range.end(), tx.totals().longest_segment_sectors),
            std::back_inserter(added));
      }
    };
    for (const SegmentEntry& segment : present) {
      cut_until(segment.extent().start);
      next = segment.extent().end();
    }
    cut_until(end);
    added.resize(std::min(added.size(), kSegmentsPerPage - present.size()));
    // The journal may point into a segment only once a checkpoint knows its bounds.
    for (SegmentEntry& segment : added) {
      segment.emptied = tx.generation();
    }

    if (!added.empty() || page >= parts_.usage.stored_pages(tx)) {
      std::ranges::copy(present, std::back_inserter(added));
      std::ranges::sort(added, {}, &SegmentEntry::extent);
      parts_.usage.recut(tx, page, added);
    }
    return parts_.space.headroom(tx) < parts_.space.watermarks(tx).bulk_reserve &&
           added.size() > present.size();
  });
  if (is_short) {
    checkpointer_.run(CheckpointReason::kFreeSpace);
  } else {
    checkpointer_.limit_dirty_metadata(
        std::min(parts_.limits.dirty_metadata_blocks.soft, kPagesPerCheckpoint));
  }
}

uint64_t Resizer::first_unfinished_page() {
  return excess(
      parts_.store.transact([&](const Transaction& tx) { return parts_.usage.stored_pages(tx); }),
      2);
}

// A sector that a power cut once tore there would count against the journal.
void Resizer::zero_new_satellites(const Superblock& before, const Superblock& after) {
  const std::vector<Extent> in_use = before.journal_region().satellites;
  for (const Extent satellite : after.journal_region().satellites) {
    if (std::ranges::none_of(in_use, [&](Extent each) { return each.overlaps(satellite); })) {
      parts_.health.run_or_fail([&] {
        parts_.arm.write(satellite.start, AlignedBuffer::zeroed(satellite.bytes()).bytes());
      });
    }
  }
}

void Resizer::set_size(uint64_t sectors) {
  const Superblock& before = parts_.current_super.get();
  const Superblock after = before.resized(sectors);
  const auto checkpoint = [this] { checkpointer_.run(CheckpointReason::kUpkeep); };
  const auto write_superblocks = [&] {
    parts_.current_super.change([&](Superblock& super) { super = super.resized(sectors); });
  };
  checkpoint();
  if (before.has_journal_device() ||
      before.journal_region().satellites == after.journal_region().satellites) {
    write_superblocks();
  } else {
    // Recovery looks for commits where the size says, so none may be needed while that changes.
    zero_new_satellites(before, after);
    parts_.health.run_or_fail([&] { parts_.arm.flush(); });
    parts_.stream.with_empty_journal(checkpoint, [&](journal::Journal& journal) {
      write_superblocks();
      journal.move_satellites(after.journal_region());
    });
  }

  const Shape shape = after.shape();
  parts_.reader.set_end(shape.segment_area.end());
  parts_.store.transact([&](Irreversible& tx) {
    parts_.shape.volume_sectors = shape.volume_sectors;
    parts_.shape.segment_area = shape.segment_area;
    parts_.shape.usage_pages = shape.usage_pages;
    parts_.allocator.follow_resize(tx);
  });
}

void Resizer::recover() {
  try {
    const uint64_t pages = parts_.shape.usage_pages;
    if (parts_.store.transact([&](const Transaction& tx) {
          const uint64_t stored = parts_.usage.stored_pages(tx);
          return stored >= pages ||
                 TreeReader(tx, tx.state().usage_table).next_hole({}).value != stored;
        })) {
      return;
    }
    for (uint64_t page = first_unfinished_page(); page < pages; ++page) {
      fill_page(page);
    }
    checkpointer_.run(CheckpointReason::kUpkeep);
  } catch (const Error& error) {
    parts_.health.require_working(EIO);
    log(Severity::kWarning, "{}: a resize was cut short, and some of the space is not in use: {}",
        parts_.device.info().name, error.what());
  }
}

}  // namespace tracklfs::lfs
