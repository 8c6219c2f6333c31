// The file system as people use it: through the commands and a real mount. With TRACKLFS_FULL set,
// these tests take their full sizes, and minutes.
#include <fmt/format.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "support/mount_fixture.hpp"

namespace tracklfs::test {
namespace {

const bool kFullSize = std::getenv("TRACKLFS_FULL") != nullptr;

class MainJob : public MountFixture {
 protected:
  void expect_a_source_tree_to_survive() {
    const std::string tree = kFullSize ? "/usr/include" : "/usr/include/linux/netfilter";
    mount();
    ASSERT_TRUE(succeeds(shell(fmt::format(R"(
        export GIT_CONFIG_GLOBAL=/dev/null
        cp -r {} tree
        git init -q
        git add tree
        git -c user.name=test -c user.email=test@example.org -c gc.auto=0 commit -qm tree)",
                                           tree))));
    remount();
    EXPECT_TRUE(succeeds(shell(fmt::format(R"(
        diff -r --no-dereference {} tree
        git fsck --strict
        test -z "`git status --porcelain`")",
                                           tree))));
    unmount();
    EXPECT_TRUE(fsck_is_clean());
  }

  const std::string tree_volume_size = kFullSize ? "2G" : "64M";
};

TEST_F(MainJob, ASourceTreeInGitSurvivesOnAnImage) {
  REQUIRE(installed({"git"}));
  format(tree_volume_size);
  expect_a_source_tree_to_survive();
}

TEST_F(MainJob, ASourceTreeInGitSurvivesOnALoopDevice) {
  REQUIRE(installed({"git"}) + loop_access());
  attach_loop(tree_volume_size);
  format();
  expect_a_source_tree_to_survive();
}

TEST_F(MainJob, ASourceTreeInGitSurvivesOnSectorsOf4KiB) {
  REQUIRE(installed({"git"}) + loop_access());
  attach_loop(tree_volume_size, {.sector_bytes = 4096});
  format();
  expect_a_source_tree_to_survive();
}

TEST_F(MainJob, AVolume70PercentFullTakesOverwritesOfFiveTimesItsSize) {
  REQUIRE(installed({"fio", "jq"}));
  const int volume_mib = kFullSize ? 512 : 24;
  format(fmt::format("{}M", volume_mib));
  mount(kFullSize ? "cache=16M" : "cache=1M");
  // Each pass writes every block once, in a new order and with a pattern of its own.
  const std::string prelude = fmt::format(R"(
      size=$(($(df --output=size -BK . | tail -n 1 | tr -d K) * 7 / 40 * 4))
      passes=$((5 * {} * 1024 / size + 2))
      pass() {{
        fio --name=data --rw=randwrite --bs=4k --size=${{size}}k --randrepeat=0 --randseed=$1 --verify=pattern \
            --verify_pattern="$1%o" --verify_state_save=0 --end_fsync=1 "${{@:2}}"
      }}
      )",
                                          volume_mib);
  ASSERT_TRUE(succeeds(shell(prelude + "for n in $(seq $passes); do pass $n --do_verify=0; done")));
  remount();
  EXPECT_TRUE(succeeds(shell(prelude + "pass $passes --verify_only")));
  EXPECT_FALSE(succeeds(shell(prelude + "pass 1 --verify_only")));
  EXPECT_TRUE(succeeds(shell("lfsctl cost . --json | jq -e '.cleaner_written_bytes > 0'")));
  unmount();
  EXPECT_TRUE(fsck_is_clean());
}

TEST_F(MainJob, WhatWasSyncedSurvivesKillingTheDaemonInMidWork) {
  format("64M");
  write_whole_file(scratch / "source", seeded_text(1, 1 << 20));
  for (int round = 0; round < (kFullSize ? 40 : 3); ++round) {
    mount("cache=2M");
    write_whole_file(scratch / "synced", "");
    // Sizes run from what an inode holds to what the journal only points to.
    std::thread worker([this] {
      shell(R"(
          rm -f file* log
          while head -c 300000 $SCRATCH/source >unsynced; do :; done &
          trap wait EXIT
          for ((n = 1; ; ++n)); do
            size=$((1 + n * 7919 % (1 << (n * 7 % 20))))
            head -c $size $SCRATCH/source >new
            echo $n >>log
            sync new log
            mv new file$n
            sync .
            echo $n $size >>$SCRATCH/synced
          done)");
    });
    const auto enough = 60 + 37 * static_cast<uintmax_t>(round);
    for (int waits = 0; std::filesystem::file_size(scratch / "synced") < enough && waits < 30'000;
         ++waits) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    daemon().signal(SIGKILL);
    worker.join();
    crash();

    EXPECT_TRUE(fsck_is_clean());
    mount();
    ASSERT_TRUE(succeeds(shell(R"(
        test -s $SCRATCH/synced
        while read -r n size; do
          head -c $size $SCRATCH/source | cmp - file$n
          grep -qx $n log
        done <$SCRATCH/synced)")));
    unmount();
  }
}

TEST_F(MainJob, OnAnEmulatedDriveEverySegmentIsOneTrackAndZonesDiffer) {
  REQUIRE(installed({"jq"}));
  emulate("atlas10k2+scaled");
  format("64M", {"--sector-size", "512"});
  mount();
  EXPECT_TRUE(succeeds(shell(R"(
      lfsctl segments . --json >$SCRATCH/segments
      lfsctl stat . --json | jq -e '.journal_mode | IN("skip", "sequential")')")));
  unmount();
  // The tracks of the far superblocks, at 8 and 56 MiB, are left out.
  EXPECT_TRUE(succeeds(shell(R"sh(
      lfsdisk probe $DEVICE --json >probe
      jq -e --slurpfile probe probe '
        def is_clear_of($mebibytes): ($mebibytes * 1048576) as $far
          | .[1] <= $far or .[0] >= $far + 4096;
        ($probe[0].track_starts | map(select(. >= $first)) | [., .[1:] + [infinite]] | transpose
          | map(select(is_clear_of(8) and is_clear_of(56)))) as $tracks
        | .segments
        | all(.aligned) and (map(.length) | unique | length > 5)
          and map(.offset) == ($tracks[:length] | map(.[0]))
          and (.[:-1] | map(.offset + .length)) == ($tracks[:length - 1] | map(.[1]))
        ' --argjson first "$(jq '.segments[0].offset' segments)" segments)sh")));
}

TEST_F(MainJob, ByDefaultEachSegmentIsTheWholeBlocksOfOneTrackOfSmallSectors) {
  REQUIRE(installed({"jq"}));
  emulate("atlas10k2+scaled");
  format("64M");
  EXPECT_TRUE(succeeds(shell(R"sh(
      lfsctl segments $DEVICE --json >segments
      lfsdisk probe $DEVICE --json >probe
      jq -e --slurpfile probe probe '
        def is_clear_of($mebibytes): ($mebibytes * 1048576) as $far | .[1] <= $far or .[0] > $far;
        ($probe[0].track_starts | map(select(. > $first - 4096))
          | [map(. / 4096 | ceil * 4096), (.[1:] | map(. - . % 4096)) + [infinite]] | transpose
          | map(select(is_clear_of(8) and is_clear_of(56)))) as $tracks
        | .segments
        | all(.aligned) and map(.offset) == ($tracks[:length] | map(.[0]))
          and (.[:-1] | map(.offset + .length)) == ($tracks[:length - 1] | map(.[1]))
        ' --argjson first "$(jq '.segments[0].offset' segments)" segments)sh")));
}

}  // namespace
}  // namespace tracklfs::test
