// The commands that change nothing.
#include <csignal>
#include <set>

#include "lfsctl/fixture.hpp"

namespace tracklfs::test {
namespace {

using namespace std::chrono_literals;

TEST_F(Lfsctl, SegmentsAreTracksAndAddUpToStatMountedOrNot) {
  emulate("atlas10k2+scaled");
  format("64M", {"-L", "archive"});
  mount();
  ASSERT_TRUE(succeeds(shell("head -c 3M /dev/zero > file; sync file")));
  for (const std::string& target : {mount_point, device}) {
    if (target == device) {
      unmount();
    }
    const Json stat = ask({"stat", target});
    const Json listing = ask({"segments", target});
    uint64_t bytes = 0;
    uint64_t live = 0;
    std::set<uint64_t> track_lengths;
    for (const Json& segment : listing.at("segments")) {
      bytes += segment.at("length").get<uint64_t>();
      live += segment.at("live_bytes").get<uint64_t>();
      track_lengths.insert(segment.at("aligned") == true ? segment["length"].get<uint64_t>() : 0);
    }
    EXPECT_EQ(stat.at("label"), "archive");
    EXPECT_EQ(stat.at("mounted"), target == mount_point);
    EXPECT_EQ(stat.at("segment_count"), listing["segments"].size());
    EXPECT_EQ(stat.at("segment_bytes"), bytes);
    EXPECT_EQ(stat.at("live_bytes"), live);
    EXPECT_NEAR(ratio(live, kMiB), 3.1, 0.1);
    EXPECT_GT(stat.at("aligned_share"), 0.99);
    EXPECT_GT(track_lengths.size(), 5U);
  }
}

TEST_F(Lfsctl, ListsMoreSegmentsThanOneBatchHolds) {
  format("512M", {"--segment-size", "32K"});
  const Json listing = ask({"segments", device});
  uint64_t end = 0;
  for (const Json& segment : listing.at("segments")) {
    const bool at_far_superblock = end == 24 * kMiB || end == 504 * kMiB;
    ASSERT_TRUE(end == 0 || segment.at("offset") == end + (at_far_superblock ? 32 * kKiB : 0));
    end = segment.at("offset").get<uint64_t>() + segment.at("length").get<uint64_t>();
  }
  EXPECT_EQ(end, 512 * kMiB);
  EXPECT_TRUE(succeeds(shell("lfsctl report $DEVICE -o page; test $(wc -c < page) -lt 1500000")));
  EXPECT_TRUE(exits_with(1, shell("lfsctl segments $DEVICE > /dev/full")));
}

TEST_F(Lfsctl, StatShowsCommitsAndTheJournalModeInEffect) {
  format("64M");
  mount();
  EXPECT_TRUE(ask({"stat", mount_point}).at("commit_latency_ms").is_null());
  scatter("file", 64 * kKiB, 20, 1);
  const Json stat = ask({"stat", mount_point});
  EXPECT_EQ(stat.at("journal_mode"), "sequential");
  EXPECT_GE(stat.at("commits"), 20);
  EXPECT_GT(stat.at("commit_latency_ms").at("p50"), 0);
  EXPECT_LE(stat["commit_latency_ms"]["p50"], stat["commit_latency_ms"].at("max"));
  EXPECT_TRUE(says(0, "p99", {"stat", mount_point}));
}

TEST_F(Lfsctl, AMountAlsoGoesByItsDeviceOrADirectoryOnIt) {
  format("64M");
  mount();
  ASSERT_TRUE(succeeds(shell("mkdir folder; ln -s $MNT $SCRATCH/link")));
  for (const std::string& name : {image, at("folder"), mount_point + "/", scratch / "link"}) {
    EXPECT_EQ(ask({"stat", name}).at("mounted"), true) << name;
  }
}

TEST_F(Lfsctl, CostAttributesEveryByteAndSurvivesRemounting) {
  format("32M");
  mount();
  scatter("file", 16 * kMiB, 6000);
  remount();
  const Json cost = ask({"cost", mount_point});
  const auto of = [&](const char* key) { return cost.at(key).get<double>(); };
  EXPECT_EQ(cost.at("user_bytes"), 16 * kMiB + 6000 * kBlockBytes);
  EXPECT_GT(of("cleaner_written_bytes"), 0);
  EXPECT_EQ(of("new_bytes"),
            of("data_bytes") + of("metadata_bytes") + of("padding_bytes") + of("journal_bytes"));
  EXPECT_EQ(of("device_written_bytes"), of("new_bytes") + of("cleaner_written_bytes"));
  EXPECT_DOUBLE_EQ(of("write_cost"),
                   (of("device_written_bytes") + of("cleaner_read_bytes")) / of("data_bytes"));
}

TEST_F(Lfsctl, CostIsJudgedAgainstWhatProgramsWrote) {
  format("64M");
  mount();
  scatter("file", 16 * kKiB, 5000);
  remount();
  EXPECT_GT(ask({"cost", mount_point}).at("write_cost"), 2);
  EXPECT_TRUE(says(0, "moves 0.", {"cost", mount_point}));
}

TEST_F(Lfsctl, CostHasNoTimedFactorsWhereNothingRotates) {
  format("64M");
  mount();
  scatter("file", 16 * kMiB, 0);
  const Json cost = ask({"cost", mount_point});
  EXPECT_EQ(cost.at("rotating"), false);
  EXPECT_EQ(cost.at("timed"), false);
  EXPECT_EQ(cost.at("transfer_inefficiency"), 0);
  EXPECT_EQ(cost.at("overall_write_cost"), 0);
  EXPECT_TRUE(says(0, "nothing that rotates", {"cost", mount_point}));
}

TEST_F(Lfsctl, WatchingShowsEachIntervalUntilCtrlC) {
  format("64M");
  mount();
  write_whole_file(at("before"), "not counted");
  Process watch({"lfsctl", "cost", mount_point, "--watch", "20ms", "--json"});
  const auto wait_for = [&](const std::string& text) {
    for (int tries = 0; watch.result().output.find(text) == std::string::npos; ++tries) {
      ASSERT_FALSE(watch.ends_within(10ms) || tries > 3000) << watch.result().errors;
    }
  };
  wait_for("\"user_bytes\":0,");
  write_whole_file(at("during"), "12345");
  wait_for("\"user_bytes\":5,");
  watch.signal(SIGINT);
  EXPECT_TRUE(succeeds(watch.wait(30s)));
}

TEST_F(Lfsctl, LookingAtACrashedVolumeShowsItsJournalAndWritesNothing) {
  format("32M");
  mount("commit=1h");
  ASSERT_TRUE(succeeds(shell("mkdir folder; seq 3000 > folder/letter; sync folder/letter")));
  crash();
  const std::string before = read_whole_file(image);
  for (const char* command : {"stat", "cost", "segments", "health", "dump"}) {
    EXPECT_TRUE(says(0, "", {command, device}));
  }
  EXPECT_TRUE(says(0, "letter", {"dump", device, "journal"}));
  EXPECT_EQ(ask({"dump", device, "file", "/folder/letter"}).at("size"), 13893);
  EXPECT_TRUE(says(1, "holds no", {"dump", device, "file", "folder/letter/more"}));
  EXPECT_TRUE(read_whole_file(image) == before);
}

TEST_F(Lfsctl, DumpSaysWhereAFilesBlocksLieAndWhoseASegmentsBlocksAre) {
  format("64M");
  mount();
  const std::string name = "not \xff text";
  const std::string contents = scatter(name, 40 * kMiB, 0);
  ASSERT_TRUE(succeeds(shell("echo small > tiny; fallocate -o 1M -l 8K reserved")));
  remount();
  EXPECT_EQ(ask({"dump", mount_point, "file", "tiny"}).at("inline"), true);
  EXPECT_EQ(ask({"dump", mount_point, "file", "/reserved"}).at("extents"),
            Json::parse(R"([{"file_offset":1048576,"length":8192,"state":"reserved",
                             "offset":null}])"));

  const Json file = ask({"dump", mount_point, "file", at(name)});
  const std::string disk = read_whole_file(image);
  std::string gathered;
  for (const Json& extent : file.at("extents")) {
    gathered += disk.substr(extent.at("offset"), extent.at("length"));
  }
  EXPECT_TRUE(gathered == contents);

  const Json& offset = file["extents"][0]["offset"];
  const Json segment = ask({"dump", mount_point, "segment", offset.dump()});
  Json owner;
  for (const Json& piece : segment.at("pieces")) {
    for (const Json& block : piece.at("blocks")) {
      owner = block.at("offset") == offset ? block : owner;
    }
  }
  EXPECT_EQ(owner["inode"], file.at("inode"));
  EXPECT_EQ(owner["index"], 0);
  EXPECT_TRUE(says(0, "contents", {"dump", mount_point, "segment", offset.dump()}));
  EXPECT_TRUE(says(1, "no segment holds", {"dump", mount_point, "segment", "1T"}));
  EXPECT_TRUE(says(1, "not found", {"dump", mount_point, "file", image}));
}

TEST_F(Lfsctl, DumpWorksOnAVolumeThatCannotBeOpened) {
  format("32M");
  const Json intact = ask({"dump", device});
  for (const Json& slot : intact.at("checkpoints")) {
    damage_image(slot.at("offset"));
  }
  EXPECT_TRUE(says(1, "fsck.lfs", {"health", device}));
  const Json damaged = ask({"dump", device});
  EXPECT_EQ(damaged.at("superblocks"), intact.at("superblocks"));
  EXPECT_EQ(damaged.at("checkpoints")[1].at("intact"), false);
}

TEST_F(Lfsctl, HealthFailsOnceDamageIsMetAndStaysSo) {
  format("32M");
  mount();
  scatter("file", kMiB, 0);
  unmount();
  damage_image(ask({"dump", device, "file", "file"}).at("extents")[0].at("offset"));
  mount();
  EXPECT_TRUE(says(0, "good", {"health", mount_point}));
  EXPECT_TRUE(exits_with(1, shell("cat file > /dev/null")));
  EXPECT_TRUE(says(1, "damaged blocks", {"health", mount_point}));
  unmount();
  EXPECT_TRUE(says(1, "\"healthy\": false", {"health", device, "--json"}));
}

TEST_F(Lfsctl, ScrubNamesTheDamagedFileAndHealthFollowsIt) {
  format("32M");
  mount();
  scatter("sound", kMiB, 0);
  scatter("rotten \xff", kMiB, 0);
  EXPECT_GT(number("scrub", mount_point, "checked_bytes"), 2 * kMiB);
  const Json offset = ask({"dump", device, "file", "rotten \xff"}).at("extents")[0].at("offset");
  unmount();
  damage_image(offset);
  EXPECT_TRUE(says(1, "/rotten \\xff: damaged blocks: 1,", {"scrub", device}));
  EXPECT_TRUE(says(1, "damaged blocks", {"health", device}));
  mount();
  EXPECT_TRUE(says(1, "\"path\": \"/rotten \ufffd\"", {"scrub", mount_point, "--json"}));
  ASSERT_TRUE(succeeds(shell("rm rotten*")));
  EXPECT_TRUE(says(0, "none", {"scrub", mount_point}));
  unmount();
  EXPECT_TRUE(says(0, "good", {"health", device}));
}

TEST_F(Lfsctl, HealthNoticesALostSuperblockCopy) {
  format("32M");
  damage_image(ask({"dump", device}).at("superblocks")[1].at("offset"));
  EXPECT_TRUE(says(1, "superblock", {"health", device}));
}

TEST_F(Lfsctl, NamesStayTextInTheReportInJsonAndOnTheTerminal) {
  image = device = scratch / "<img src=x>.img";
  format("32M", {"-L", "</title><script>\x1b[2J\xff"});
  const std::string path = scratch / "report.html";
  ASSERT_TRUE(says(0, "", {"report", device, "-o", path}));
  const std::string page = read_whole_file(path);
  for (const char* markup : {"<script", "<img", "\x1b", "\xff", "href", "url("}) {
    EXPECT_EQ(page.find(markup), std::string::npos) << markup;
  }
  EXPECT_NE(page.find("&#60;script&#62;"), std::string::npos);
  EXPECT_EQ(ask({"stat", device}).at("label"), "</title><script>\x1b[2J\ufffd");
  EXPECT_TRUE(says(0, "\\x1b[2J", {"stat", device}));
}

TEST_F(Lfsctl, AReportNeverOverwritesAnImage) {
  format("32M");
  EXPECT_TRUE(says(1, "not overwritten", {"report", device, "-o", image}));
  EXPECT_TRUE(says(1, "cannot write", {"report", device, "-o", scratch / "no/such"}));
  EXPECT_TRUE(fsck_is_clean());
}

TEST_F(Lfsctl, WrongTargetsAndWordsAreNamed) {
  write_whole_file(scratch / "foreign", seeded_text(1, 4 * kMiB));
  for (const char* command : {"stat", "cost", "segments", "dump", "health", "clean", "defrag",
                              "align", "scrub", "umount"}) {
    for (const std::string& target : {scratch / "missing", scratch / "foreign", mount_point}) {
      EXPECT_TRUE(says(1, target, {command, target})) << command;
    }
  }
  EXPECT_TRUE(read_whole_file(scratch / "foreign") == seeded_text(1, 4 * kMiB));
  format("32M");
  EXPECT_TRUE(says(1, "not mounted", {"cost", device, "--watch"}));
  EXPECT_TRUE(says(2, "after the TARGET", {"cost", "--watch", "1s", device}));
  EXPECT_TRUE(says(2, "no part", {"dump", device, "everything"}));
  EXPECT_TRUE(says(2, "OFFSET is missing", {"dump", device, "segment"}));
  EXPECT_TRUE(says(2, "-o FILE", {"report", device}));
  EXPECT_TRUE(says(2, "from 0 to 100", {"clean", device, "--up-to", "101"}));
}

}  // namespace
}  // namespace tracklfs::test
