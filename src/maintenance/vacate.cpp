#include "maintenance/vacate.hpp"

namespace tracklfs::maintenance {

void finish_freeing(cleaner::Cleaner& cleaner) {
  static constexpr uint64_t kNodesFreedAtOnce = 256;
  for (bool more = true; more;) {
    const std::unique_lock lock = cleaner.lock_with_room(1);
    more = cleaner.free_deferred(kNodesFreedAtOnce);
  }
}

void vacate_page(lfs::Volume& volume, cleaner::Cleaner& cleaner, uint64_t page, Extent extent,
                 const std::function<bool()>& go_on) {
  static constexpr unsigned kMaxFruitlessRounds = 32;
  const std::string& name = volume.device().info().name;
  const auto move = [&](std::span<const lfs::SegmentEntry> victims) {
    cleaner.empty(victims, volume.relocator().reader().read_segments(victims),
                  volume.segments().updated_space().watermarks.reserve);
  };
  for (unsigned fruitless = 0; fruitless < kMaxFruitlessRounds;) {
    if (!go_on()) {
      fail(EINTR, "{}: interrupted; the same command carries on", name);
    }
    // Moving a block may dirty as much metadata again.
    std::unique_lock lock = cleaner.lock_with_room(2 * volume.segments().space().segment);
    const std::optional<size_t> dropped = volume.resizer().vacate_some(page, extent, move);
    lock.unlock();
    if (!dropped) {
      return;
    }
    fruitless = *dropped > 0 ? 0 : fruitless + 1;
    if (fruitless > 0) {
      finish_freeing(cleaner);
    }
  }
  fail(EUCLEAN,
       "{}: some blocks cannot be moved out of the way; run fsck.lfs -y on the unmounted volume, "
       "and try again",
       name);
}

void vacate(lfs::Volume& volume, cleaner::Cleaner& cleaner, std::span<const Extent> extents,
            const Progress& progress) {
  for (size_t done = 0; done < extents.size(); ++done) {
    const auto go_on = [&] { return carry_on(progress, done, extents.size()); };
    for (auto [page, end] = volume.resizer().pages_over(extents[done]); page < end; ++page) {
      vacate_page(volume, cleaner, page, extents[done], go_on);
    }
  }
}

}  // namespace tracklfs::maintenance
