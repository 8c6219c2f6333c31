#include "raid/read_balancer.hpp"

#include <algorithm>
#include <tuple>

namespace tracklfs::raid {
namespace {

// A run that so many reads have not continued is over. So is read-ahead that nobody waited for.
constexpr uint64_t kRememberedReads = 32;
// A file's next segment may lie behind a few of metadata.
constexpr uint64_t kRunGapSectors = 4 * kMiB / kSectorBytes;
// A run is a stream once this much has followed its first read.
constexpr uint64_t kStreamBytes = 128 * kKiB;

uint64_t sectors_between(Sector left, Sector right) {
  return std::max(left, right) - std::min(left, right);
}

}  // namespace

ReadBalancer::Choice ReadBalancer::choose(Extent extent, std::span<const size_t> members) {
  const std::lock_guard lock(mutex_);
  ++reads_;
  while (!runs_.empty() && runs_.front().last.number + kRememberedReads < reads_) {
    runs_.pop_front();
  }
  const std::optional<Run> run = take_run_before(extent.start);
  // A stream that has been silent since this one last read may have ended.
  const uint64_t since = run ? run->last.number : 0;
  const auto cost = [&](size_t member) {
    const bool moves = run && run->last.member != member;
    return std::tuple(load_of(member, since), moves, sectors_between(arm(member), extent.start));
  };
  const Choice choice{std::ranges::min(members, {}, cost), reads_};
  runs_.push_back({choice, extent.end(), run ? run->continued_bytes + extent.bytes() : 0});
  arm(choice.member) = extent.end();
  return choice;
}

void ReadBalancer::finished(Choice choice) {
  const std::lock_guard lock(mutex_);
  for (Run& run : runs_) {
    run.in_flight = run.in_flight && run.last.number != choice.number;
  }
}

void ReadBalancer::note_write(size_t member, Extent extent) {
  const std::lock_guard lock(mutex_);
  arm(member) = extent.end();
}

std::optional<ReadBalancer::Run> ReadBalancer::take_run_before(Sector start) {
  const auto gap = [&](const Run& run) { return sectors_between(run.end, start); };
  const auto nearest = std::ranges::min_element(runs_, {}, gap);
  if (nearest == runs_.end() || gap(*nearest) > kRunGapSectors) {
    return std::nullopt;
  }
  const Run run = *nearest;
  runs_.erase(nearest);
  return run;
}

size_t ReadBalancer::load_of(size_t member, uint64_t since) const {
  return std::ranges::count_if(runs_, [&](const Run& run) {
    const bool streams = run.continued_bytes >= kStreamBytes && run.last.number > since;
    return run.last.member == member && (run.in_flight || streams);
  });
}

Sector& ReadBalancer::arm(size_t member) {
  arms_.resize(std::max(arms_.size(), member + 1));
  return arms_[member];
}

}  // namespace tracklfs::raid
