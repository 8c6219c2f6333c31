#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>

#include "cli/scratch_folder.hpp"
#include "support/machine.hpp"

namespace tracklfs::test {
namespace {

class Lfsbench : public testing::Test {
 protected:
  // Whether the jq filter holds for what the script prints.
  testing::AssertionResult prints_json(const std::string& script, const std::string& filter) const {
    const ProcessResult result = run_shell("cd '" + scratch.path() + "'\n" + script);
    if (result.status != 0) {
      return succeeds(result);
    }
    return succeeds(run_program({"jq", "-e", filter}, result.output)) << result.output;
  }

  void SetUp() override { REQUIRE(installed({"jq"})); }
  void TearDown() override { EXPECT_TRUE(std::filesystem::is_empty(scratch.path())); }

  ScratchFolder scratch;
};

TEST_F(Lfsbench, TpcbRunsTheTransactionsAskedForInEitherJournalMode) {
  EXPECT_TRUE(prints_json("lfsbench tpcb . --transactions 20 --clients 3 --json",
                          R"(.transactions == 20 and .journal_mode == "wal")"));
  EXPECT_TRUE(prints_json("lfsbench tpcb . --transactions 5 --journal-mode rollback --json",
                          ".transactions == 5 and .latency_ms.max >= .latency_ms.p50"));
}

TEST_F(Lfsbench, TpcbCleansUpAfterCtrlC) {
  Process tpcb({"lfsbench", "tpcb", scratch.path(), "--time", "10m"});
  while (std::filesystem::is_empty(scratch.path())) {
    ASSERT_FALSE(tpcb.ends_within(std::chrono::milliseconds(5)));
  }
  tpcb.signal(SIGINT);
  EXPECT_TRUE(exits_with(130, tpcb.wait(std::chrono::minutes(1))));
}

TEST_F(Lfsbench, PostmarkIsTimedToAFractionOfASecond) {
  REQUIRE(installed({"postmark"}));
  EXPECT_TRUE(prints_json("lfsbench postmark . --files 50 --transactions 100 --json",
                          ".files == 50 and .seconds > 0 and .seconds != (.seconds | floor)"));
}

TEST_F(Lfsbench, AMissingFolderIsNamed) {
  const ProcessResult result = run_program({"lfsbench", "tpcb", scratch / "absent"});
  EXPECT_TRUE(exits_with(1, result));
  EXPECT_NE(result.errors.find(scratch / "absent"), std::string::npos) << result.errors;
}

TEST_F(Lfsbench, WrongOptionsAreRefused) {
  for (const char* words :
       {"tpcb", "tpcb . --clients 0", "tpcb . --journal-mode off", "tpcb . --time soon",
        "postmark . --min-size 2K --max-size 1K", "compare --peers zfs", "compare --size 1M",
        "compare --workloads sleep", "compare --rounds 0"}) {
    EXPECT_TRUE(exits_with(2, run_shell(std::string("lfsbench ") + words))) << words;
  }
}

TEST_F(Lfsbench, CompareTouchesNoDeviceUnlessToldToEraseIt) {
  const ScratchFolder other;
  write_whole_file(other / "disk", "precious");
  const ProcessResult result = run_program({"lfsbench", "compare", "--device", other / "disk"});
  EXPECT_TRUE(exits_with(2, result));
  EXPECT_NE(result.errors.find("--erase"), std::string::npos) << result.errors;
  EXPECT_EQ(read_whole_file(other / "disk"), "precious");
}

TEST_F(Lfsbench, CompareSetsTrackLfsBesideAPeerAndTheRawDevice) {
  REQUIRE(loop_access() + fuse_access() + installed({"mkfs.ext4"}));
  EXPECT_TRUE(prints_json(
      "lfsbench compare --scratch . --size 320M --peers lfs,ext4 --workloads mail,read,create"
      " --rounds 1 --time 50ms --scale 0.004 --geometry none --json",
      R"([.workloads[].results[].peer] == ["lfs", "ext4", "lfs", "ext4", "raw", "lfs", "ext4"]
         and all(.workloads[].results[]; .median > 0 and (.peer == "lfs" or .lfs_speedup > 0))
         and .workloads[0].results[0].latency_ms.p99 > 0 and .emulated == false)"));
}

TEST_F(Lfsbench, CompareShowsWhatCompressionSaves) {
  REQUIRE(loop_access() + fuse_access());
  EXPECT_TRUE(prints_json(
      "mkdir tree; trap 'rm -r tree' EXIT; seq -f '%40g' 30000 >tree/text;"
      " lfsbench compare --scratch . --size 320M --peers lfs,lfs-lz4 --tree tree --scale 0.004"
      " --workloads space,read-text --rounds 1 --geometry none --json",
      R"((.workloads[0].results | .[0].median > 1.17 and .[1].median < 0.4)
         and all(.workloads[].results[]; .median > 0))"));
}

TEST_F(Lfsbench, CompareServesAnEmulatedDriveAndSaysSo) {
  REQUIRE(loop_access() + fuse_access());
  EXPECT_TRUE(prints_json(
      "lfsbench compare --scratch . --size 320M --model flash --peers lfs --workloads think"
      " --rounds 1 --time 50ms --geometry none --json",
      ".emulated and .workloads[0].results[0].median > 0"));
}

TEST_F(Lfsbench, CompareTimesCommitsBesideEachNeighbour) {
  REQUIRE(loop_access() + fuse_access());
  EXPECT_TRUE(prints_json(
      "lfsbench compare --scratch . --size 320M --peers lfs --rounds 1 --time 200ms --scale 0.004"
      " --workloads beside-readers,beside-backup,beside-copy --geometry none --json",
      R"((.workloads | length) == 3 and all(.workloads[].results[];
           .median > 0 and .latency_ms.max > 0 and .first_commit_ms > 0
           and has("neighbour_keeps_percent") and has("neighbour_keeps_percent_spaced")))"));
}

TEST_F(Lfsbench, CompareTakesAndSendsSnapshotsWherePeersHaveThem) {
  REQUIRE(loop_access() + fuse_access());
  EXPECT_TRUE(prints_json(
      "lfsbench compare --scratch . --size 320M --peers lfs,ext4 --rounds 1 --time 50ms"
      " --workloads snapshot,snapshot-commit,snapshot-mount,send,send-change --scale 0.004"
      " --geometry none --json",
      R"([.workloads[].results[].peer] == ["lfs", "lfs", "lfs", "lfs", "raw", "lfs"]
         and all(.workloads[].results[]; .median > 0)
         and (.workloads[4].results[0] | .stream_bytes > 4096 and .stream_bytes < 8192))"));
}

}  // namespace
}  // namespace tracklfs::test
