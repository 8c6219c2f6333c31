#include "journal/region_space.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace tracklfs::journal {

RegionSpace::RegionSpace(Extent area) : area_(area), free_{{area.end(), area.start}} {}

std::vector<Extent> RegionSpace::gaps(Extent window, uint64_t sectors) const {
  std::vector<Extent> found;
  for (auto run = free_.upper_bound(window.start); run != free_.end() && run->second < window.end();
       ++run) {
    const Sector start = std::max(run->second, window.start);
    const uint64_t length = std::min(run->first, window.end()) - start;
    if (length >= sectors) {
      found.push_back({start, length});
    }
  }
  return found;
}

uint64_t RegionSpace::free_sectors(Extent window) const {
  uint64_t sectors = 0;
  for (const Extent gap : gaps(window, 1)) {
    sectors += gap.sectors;
  }
  return sectors;
}

std::optional<Sector> RegionSpace::first_fit(Sector from, uint64_t sectors) const {
  const std::optional<Sector> ahead = first_fit_from(from, sectors);
  return ahead ? ahead : first_fit_from(area_.start, sectors);
}

std::optional<Sector> RegionSpace::first_fit_from(Sector from, uint64_t sectors) const {
  for (auto run = free_.upper_bound(from); run != free_.end(); ++run) {
    const Sector start = std::max(run->second, from);
    if (run->first - start >= sectors) {
      return start;
    }
  }
  return std::nullopt;
}

void RegionSpace::take(uint64_t sequence, Extent extent) {
  const auto run = free_.lower_bound(extent.end());
  invariant(run != free_.end() && run->second <= extent.start, "a commit goes to free sectors");
  const Sector run_start = run->second;
  if (run->first == extent.end()) {
    free_.erase(run);
  } else {
    run->second = extent.end();
  }
  if (run_start < extent.start) {
    free_.emplace(extent.start, run_start);
  }
  held_.push_back({sequence, extent, extent.sectors});
  held_sectors_ += extent.sectors;
  charged_sectors_ += extent.sectors;
}

void RegionSpace::leave_behind(Extent window) {
  if (!held_.empty()) {
    const uint64_t sectors = free_sectors(window);
    held_.back().charged_sectors += sectors;
    charged_sectors_ += sectors;
  }
}

void RegionSpace::release_before(uint64_t sequence) {
  while (!held_.empty() && held_.front().sequence < sequence) {
    give_back(held_.front().extent);
    held_sectors_ -= held_.front().extent.sectors;
    charged_sectors_ -= held_.front().charged_sectors;
    held_.pop_front();
  }
}

void RegionSpace::give_back(Extent extent) {
  Sector start = extent.start;
  if (const auto before = free_.find(start); before != free_.end()) {
    start = before->second;
    free_.erase(before);
  }
  const auto after = free_.upper_bound(extent.end());
  if (after != free_.end() && after->second == extent.end()) {
    after->second = start;
  } else {
    free_.emplace(extent.end(), start);
  }
}

double RegionSpace::fullness() const {
  return std::min(1.0, ratio(charged_sectors_, area_.sectors));
}

}  // namespace tracklfs::journal
