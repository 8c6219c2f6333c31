#include "lfs/stuck_space.hpp"

#include <algorithm>

#include "lfs/tables/graveyard.hpp"

namespace lfs {
namespace {

// Inside a transaction.
void clear_stuck_marks(Parts& parts, uint64_t page_number) {
  UsagePage page;
  try {
    page = parts.usage.page(page_number);
  } catch (const Error&) {
    return;  // the store has reported the damage
  }
  for (const SegmentEntry& segment : page.segments()) {
    // Clearing a mark dirties its page, which the next checkpoint needs room for.
    if (segment.is_stuck() && parts.space.cleaner_headroom() > 0) {
      parts.usage.set_stuck(segment.extent().start, false);
    }
  }
}

}  // namespace

void retry_stuck_space(Volume& volume, uint64_t first_page, uint64_t pages) {
  Parts& parts = volume.parts();
  const uint64_t end = first_page + std::min(pages, parts.super.usage_pages() - first_page);
  for (uint64_t number = first_page; number < end; ++number) {
    const bool needs_checkpoint = parts.store.transact([&] {
      if (!volume.mutator().is_writable()) {
        return false;
      }
      clear_stuck_marks(parts, number);
      return parts.store.dirty().count(Content::kMetadata) >
             parts.limits.dirty_metadata_blocks.hard;
    });
    if (needs_checkpoint) {
      volume.checkpointer().run();
    }
  }
  if (first_page == 0) {
    parts.store.transact([&] { Graveyard(parts.store).retry_deferred(); });
  }
  parts.signals.upkeep.ring();
}

}  // namespace lfs
