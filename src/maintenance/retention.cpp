#include "maintenance/retention.hpp"

#include <algorithm>
#include <array>
#include <ctime>
#include <ranges>
#include <set>
#include <string>

namespace tracklfs::maintenance {
namespace {

// It is shown the snapshots from the newest to the oldest.
class PeriodRule {
 public:
  // `format` is for strftime, and names a period.
  PeriodRule(uint64_t count, const char* format) : count_(count), format_(format) {}

  bool keeps(const std::tm& time) {
    std::array<char, 64> period{};
    std::strftime(period.data(), period.size(), format_, &time);
    return periods_.size() < count_ && periods_.emplace(period.data()).second;
  }

 private:
  uint64_t count_;
  const char* format_;
  std::set<std::string> periods_;
};

}  // namespace

// Age goes by the order of taking, so a clock that was wrong never costs the newest snapshot.
std::vector<lfs::SnapshotInfo> expired_snapshots(std::span<const lfs::SnapshotInfo> snapshots,
                                                 const Retention& retention) {
  // The zone tells apart the two hours that share a name when the clocks go back.
  std::array rules{PeriodRule(retention.hourly, "%F %H %z"), PeriodRule(retention.daily, "%F"),
                   PeriodRule(retention.weekly, "%G %V"), PeriodRule(retention.monthly, "%Y %m")};
  tzset();
  std::vector<lfs::SnapshotInfo> expired;
  uint64_t seen = 0;
  for (const lfs::SnapshotInfo& snapshot : std::views::reverse(snapshots)) {
    const time_t created = snapshot.created_seconds;
    std::tm time{};
    if (!snapshot.automatic || localtime_r(&created, &time) == nullptr) {
      continue;
    }
    bool kept = ++seen <= retention.last;
    for (PeriodRule& rule : rules) {
      kept = rule.keeps(time) || kept;
    }
    if (!kept) {
      expired.push_back(snapshot);
    }
  }
  std::ranges::reverse(expired);
  return expired;
}

}  // namespace tracklfs::maintenance
