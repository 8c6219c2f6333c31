// Whose turn it is at the arm, on an imagined drive whose every step takes a fixed time.
#include "lfs/io/arm_share.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>

#include "base/random.hpp"
#include "base/units.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {
namespace {

using namespace std::chrono_literals;

struct ArmUse {
  uint64_t commits = 0;
  Duration longest_commit_wait{};
  Duration longest_request_wait{};
  double request_share = 0;  // of the time, without the seeks between the two sides
};

// One program commits and another sends requests, each after a pause, for ten seconds.
ArmUse share_arm(const std::function<Duration()>& commit_pause, Duration request_pause) {
  constexpr Duration kCommit = 600us;
  constexpr Duration kRequest = 8ms;
  constexpr Duration kSeek = 5ms;
  constexpr Duration kTime = 10s;
  ArmShare share;
  ArmUse use;
  const TimePoint start(1h);
  TimePoint commit_due = start;
  TimePoint request_due = start;
  TimePoint request_end = start;
  bool commit_waits = false;
  bool request_waits = false;
  bool at_journal = false;
  const auto arrive = [&](TimePoint now) {
    if (!commit_waits && commit_due <= now) {
      share.commit_arrives(commit_due);
      commit_waits = true;
    }
    if (!request_waits && request_due <= now) {
      share.request_arrives(now);
      request_waits = true;
    }
  };
  for (TimePoint now = start; now < start + kTime;) {
    arrive(now);
    if (request_waits && share.request_may_start(now) <= now) {
      use.longest_request_wait = std::max(use.longest_request_wait, now - request_due);
      share.request_starts(now);
      request_end = now += kRequest + (at_journal ? kSeek : 0ms);
      request_due = now + request_pause;
      use.request_share += to_seconds(kRequest) / to_seconds(kTime);
      request_waits = at_journal = false;
    } else if (commit_waits && share.commit_may_start(now, request_end) <= now) {
      use.longest_commit_wait = std::max(use.longest_commit_wait, now - commit_due);
      share.commit_starts(now);
      arrive(now);
      now += kCommit + (at_journal ? 0ms : kSeek);
      share.commit_ends(now);
      commit_due = now + commit_pause();
      ++use.commits;
      commit_waits = false;
      at_journal = true;
    } else {
      now += 100us;
    }
  }
  return use;
}

TEST(ArmShare, BothSidesGetLongSlicesThoughEachPausesBetweenItsSteps) {
  for (const Duration pause : {0us, 200us, 2000us}) {
    const ArmUse use = share_arm([&] { return pause; }, pause / 4);
    EXPECT_GT(use.request_share, 0.45);
    EXPECT_GT(to_seconds((pause + 600us) * use.commits), 3.2);
    EXPECT_LT(use.longest_commit_wait, ArmShare::kRequestSlice + 9ms);
    EXPECT_LT(use.longest_request_wait, ArmShare::kCommitSlice + 10ms);
  }
}

TEST(ArmShare, ALoneCommitWaitsForOneRequestAndTheArmIsNotKeptAfterIt) {
  const ArmUse use = share_arm([] { return 30ms; }, 0ms);
  EXPECT_LE(use.longest_commit_wait, 8ms);
  EXPECT_LE(use.longest_request_wait, 5600us);
}

TEST(ArmShare, NoRhythmOfCommitsStarvesRequests) {
  for (const Duration longest : {1ms, 4ms, 8ms, 20ms, 100ms}) {
    Random random(1);
    const ArmUse use = share_arm([&] { return Duration(random.below(longest.count())); }, 0ms);
    EXPECT_GT(use.request_share, 0.35) << to_milliseconds(longest);
    EXPECT_LT(use.longest_commit_wait, ArmShare::kRequestSlice + 15ms) << to_milliseconds(longest);
    EXPECT_LT(use.longest_request_wait, ArmShare::kCommitSlice + 10ms) << to_milliseconds(longest);
  }
}

TEST(ArmShare, RequestsGiveUpASliceThatTheyDoNotUse) {
  const ArmUse use = share_arm([] { return 0ms; }, 200ms);
  EXPECT_LE(use.longest_commit_wait, 13ms + ArmShare::kAnticipation);
  EXPECT_GT(use.commits, 15'000U);
}

}  // namespace
}  // namespace tracklfs::test
