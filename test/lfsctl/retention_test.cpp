#include "maintenance/retention.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <ctime>
#include <optional>

namespace tracklfs::maintenance {
namespace {

using Times = std::vector<std::string>;

// In a zone whose clocks go back at 01:00 UTC on 25 October 2026.
class Pruning : public testing::Test {
 protected:
  Pruning() {
    if (const char* zone = std::getenv("TZ")) {
      zone_ = zone;
    }
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
  }
  ~Pruning() override {
    zone_ ? setenv("TZ", zone_->c_str(), 1) : unsetenv("TZ");
    tzset();
  }

  // Each snapshot is named by its time in UTC, and automatic unless more follows that.
  static Times expired(const Times& times, const Retention& retention) {
    std::vector<lfs::SnapshotInfo> snapshots;
    for (const std::string& name : times) {
      std::tm time{};
      const bool automatic = *strptime(name.c_str(), "%Y-%m-%d %H:%M", &time) == '\0';
      snapshots.push_back({.name = name, .created_seconds = timegm(&time), .automatic = automatic});
    }
    Times names;
    for (const lfs::SnapshotInfo& snapshot : expired_snapshots(snapshots, retention)) {
      names.push_back(snapshot.name);
    }
    return names;
  }

 private:
  std::optional<std::string> zone_;
};

TEST_F(Pruning, KeepsTheNewestOfEachPeriodThatHasOne) {
  const Times times{"2026-01-10 12:00", "2026-02-01 12:00", "2026-02-20 12:00", "2026-06-01 09:00",
                    "2026-06-01 12:00", "2026-06-09 08:00", "2026-06-09 12:00", "2026-06-09 12:30"};
  EXPECT_EQ(expired(times, {.hourly = 2, .daily = 2, .monthly = 2}),
            (Times{times[0], times[1], times[3], times[6]}));
  EXPECT_EQ(expired(times, {.last = 7}), Times{times[0]});
  EXPECT_EQ(expired(times, {}), times);
}

TEST_F(Pruning, PeriodsAreLocalAndWeeksCrossTheNewYear) {
  EXPECT_EQ(expired({"2026-06-01 21:30", "2026-06-01 22:30", "2026-06-02 10:00"}, {.daily = 9}),
            Times{"2026-06-01 22:30"});
  EXPECT_EQ(expired({"2026-10-25 00:30", "2026-10-25 01:30"}, {.hourly = 2}), Times{});
  EXPECT_EQ(expired({"2026-12-27 12:00", "2026-12-28 12:00", "2027-01-03 12:00"}, {.weekly = 9}),
            Times{"2026-12-28 12:00"});
}

TEST_F(Pruning, OnesMadeByHandNeitherExpireNorCount) {
  EXPECT_EQ(expired({"2026-06-01 10:00 by hand", "2026-06-02 10:00", "2026-06-02 11:00 by hand"},
                    {.daily = 1}),
            Times{});
}

TEST_F(Pruning, AClockThatWasAheadDoesNotCostTheNewest) {
  EXPECT_EQ(expired({"2099-01-01 00:00", "2026-06-01 10:00"}, {.daily = 1}),
            Times{"2099-01-01 00:00"});
}

}  // namespace
}  // namespace tracklfs::maintenance
