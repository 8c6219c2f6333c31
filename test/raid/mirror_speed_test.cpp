// Mirrors of emulated drives, in virtual time. `lfsbench mirror` does the same in real time.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "papers/array_bench.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {
namespace {

// After a mount, each drive's model tries shorter leads for a while.
double settled_commits_per_second(ArrayBench& bench) {
  bench.time_commits(1000);
  return 1 / to_seconds(bench.time_commits(2000));
}

TEST(MirrorSpeed, TwoDrivesCommitNearlyAsFastAsOne) {
  ArrayBench single(Striping::kNone, {"x300"});
  ArrayBench mirror(Striping::kMirror, {"x300", "x300"});
  const double alone = settled_commits_per_second(single);
  const double together = settled_commits_per_second(mirror);
  fmt::print("{:.0f} commits a second on one drive, {:.0f} on the mirror\n", alone, together);
  EXPECT_GE(together, 0.7 * alone);
}

TEST(MirrorSpeed, DrivesOfTwoModelsEachSkipByTheirOwn) {
  ArrayBench first(Striping::kNone, {"x300"});
  ArrayBench second(Striping::kNone, {"cheetah15k5"});
  ArrayBench mirror(Striping::kMirror, {"x300", "cheetah15k5"});
  const double slower =
      std::min(settled_commits_per_second(first), settled_commits_per_second(second));
  const double together = settled_commits_per_second(mirror);
  fmt::print("{:.0f} commits a second on the slower drive, {:.0f} on the mirror\n", slower,
             together);
  EXPECT_GE(together, 0.7 * slower);
}

TEST(MirrorSpeed, TwoReadersEachGetADrive) {
  ArrayBench single(Striping::kNone, {"x300"});
  ArrayBench mirror(Striping::kMirror, {"x300", "x300"});
  EXPECT_GE(mirror.write_files(96 * kMiB), 0.9 * single.write_files(96 * kMiB));
  const double streaming = single.read_in_turn(1, {});
  const double shared = single.read_in_turn(2, {});
  const double one = mirror.read_in_turn(1, {});
  const double two = mirror.read_in_turn(2, {});
  fmt::print(
      "MB/s for one and two readers: {:.0f} and {:.0f} on one drive, {:.0f} and {:.0f} on the "
      "mirror\n",
      streaming / 1e6, shared / 1e6, one / 1e6, two / 1e6);
  EXPECT_GE(one, 0.9 * streaming);
  EXPECT_GE(two, 1.7 * std::max(streaming, shared));
}

}  // namespace
}  // namespace tracklfs::test
