#include <fmt/format.h>
#include <gtest/gtest.h>

#include "base/random.hpp"
#include "cli/scratch_folder.hpp"
#include "support/machine.hpp"

namespace tracklfs::test {
namespace {

class Replay : public testing::Test {
 protected:
  void SetUp() override { REQUIRE(installed({"jq"})); }

  ProcessResult replay(const std::string& text, const Words& options = {}) const {
    write_whole_file(trace, text);
    Words words{"lfsbench", "replay", trace, "--drive", "atlas10k2", "--size", "32M", "--json"};
    words.insert(words.end(), options.begin(), options.end());
    return run_program(words);
  }

  static testing::AssertionResult holds(const ProcessResult& result, const std::string& filter) {
    return result.status != 0
               ? succeeds(result)
               : succeeds(run_program({"jq", "-e", filter}, result.output)) << result.output;
  }

  ScratchFolder scratch;
  std::string trace = scratch / "trace";
};

std::string scattered_writes() {
  std::string text;
  Random random(1);
  for (uint64_t count = 0; count < 6000; ++count) {
    text += "0 write file " + std::to_string(random.below(4000) * 4096) + " 4096\n";
  }
  return text;
}

TEST_F(Replay, RunsEveryOperationInVirtualTime) {
  EXPECT_TRUE(holds(replay("# a comment\n"
                           "1000 mkdir mail\n"
                           "1000 create mail/new\n"
                           "1000.5 write mail/new 0 64K\n"
                           "1001 fsync mail/new\n"
                           "1002 rename mail/new \"mail/in box\"\n"
                           "1003 read \"mail/in box\" 0 4096\n"
                           "1004 trim \"mail/in box\" 0 8192\n"
                           "1005 truncate \"mail/in box\" 100\n"
                           "1006 delete \"mail/in box\"\n"
                           "1007 delete mail/absent\n"
                           "4600 rmdir mail\n"),
                    ".operations == 11 and .skipped_operations == 1 and .user_bytes == 65536"
                    " and .journal_bytes > 0 and (.seconds | floor) == 3600"));
}

TEST_F(Replay, ReadsTablesAsOtherProgramsSaveThem) {
  EXPECT_TRUE(holds(replay("\xef\xbb\xbfTime,Operation,Path,Offset,Length\r\n"
                           "1e-05,WRITE,\"/a, \"\"b\"\"\",0,100\r\n"
                           "\r\n"
                           "20ms,fsync,\"a, \"\"b\"\"\",0,0"),
                    ".operations == 2 and .skipped_operations == 0 and .user_bytes == 100"));
}

TEST_F(Replay, ReadsBothVersionsOfFiosLog) {
  EXPECT_TRUE(holds(replay("fio version 2 iolog\n/f add\n/f open\n/f write 0 4096\n"
                           "/f wait 2000000 0\n/f write 4096 4096\n/f close\n"),
                    ".user_bytes == 8192 and (.seconds | floor) == 2"));
  EXPECT_TRUE(holds(replay("fio version 3 iolog\n5 f add\n9 f open\n10 f write 0 512\n"
                           "3000010 f sync 0 0\n3000020 f close\n"),
                    ".user_bytes == 512 and .journal_bytes > 0 and (.seconds | floor) == 3"));
}

TEST_F(Replay, RunsWhatFioLogged) {
  REQUIRE(installed({"fio"}));
  ASSERT_TRUE(
      succeeds(run_program({"fio", "--name=job", "--filename=" + scratch / "data", "--size=256k",
                            "--rw=randwrite", "--fsync=16", "--write_iolog=" + scratch / "log"})));
  EXPECT_TRUE(holds(replay(read_whole_file(scratch / "log")), ".user_bytes == 262144"));
}

TEST_F(Replay, FilesThatAreOnlyReadExistBeforehand) {
  EXPECT_TRUE(holds(replay("0 read old 0 8M\n"),
                    ".skipped_operations == 0 and .user_bytes == 0 and .utilisation > 0.25"));
}

TEST_F(Replay, TheFillGivesWayAsTheTracesFilesGrow) {
  EXPECT_TRUE(holds(replay("0 write large 0 14M\n", {"--fill", "60"}),
                    ".utilisation > 0.58 and .utilisation < 0.61"));
}

TEST_F(Replay, TheSameOptionsGiveTheSameOutput) {
  const auto run = [&](const std::string& seed, const std::string& heads) {
    const ProcessResult result = replay(
        scattered_writes(),
        {"--fill", "60", "--repeat", "2", "--warm-up", "50", "--seed", seed, "--heads", heads});
    EXPECT_TRUE(holds(result, ".user_bytes == 6000 * 4096 and .cleaner_written_bytes > 0"));
    return run_program({"jq", "del(.seed, .heads)"}, result.output).output;
  };
  const std::string first = run("1", "5");
  EXPECT_EQ(run("1", "5"), first);
  EXPECT_NE(run("1", "1"), first);
}

TEST_F(Replay, ABadLineIsNamedByNumber) {
  for (const char* line :
       {"soon write f 0 1", "1 scribble f 0 1", "1 write f 0", "1 write f -1 1", "1 write f 0 1 2",
        "1 write \"f 0 1", "1 write f 16E 1", "1 write / 0 1", "1 rename f", "nan write f 0 1",
        "-1 write f 0 1", "1 write f/below 0 1", "1 rmdir f", "1 write f 0 1G"}) {
    const ProcessResult result = replay(std::string("0 write f 0 1\n\n") + line + "\n");
    EXPECT_TRUE(exits_with(1, result)) << line;
    EXPECT_NE(result.errors.find(trace + ", line 3: "), std::string::npos) << result.errors;
    EXPECT_EQ(result.output, "");
  }
}

TEST_F(Replay, WhatIsNoTraceIsRefused) {
  EXPECT_TRUE(exits_with(1, replay("")));
  EXPECT_TRUE(exits_with(1, replay(std::string("\x1f\x8b\0\0", 4))));
  EXPECT_TRUE(exits_with(1, run_program({"lfsbench", "replay", scratch.path()})));
  EXPECT_TRUE(exits_with(1, replay("0 create f\n", {"--fill", "99"})));
  EXPECT_TRUE(exits_with(2, replay("0 create f\n", {"--policy", "lazy"})));
}

TEST_F(Replay, GivesAnOverallCostOnlyOnceEnoughHasBeenTimed) {
  EXPECT_TRUE(holds(replay("0 write file 0 4096"),
                    ".rotating and .timed == false and .overall_write_cost == 0"));
  EXPECT_TRUE(holds(replay("0 write file 0 8M"),
                    ".timed and .transfer_inefficiency >= 1"
                    " and .overall_write_cost == .write_cost * .transfer_inefficiency"));
}

TEST_F(Replay, NeitherASpreadsheetsErrorNorSwappedColumnsPassUnseen) {
  EXPECT_TRUE(exits_with(1, replay("0,write,a,0,1\n#DIV/0!,write,b,0,1\n")));
  EXPECT_TRUE(exits_with(1, replay("time,operation,path,length,offset\n0,write,a,4096,0\n")));
}

TEST_F(Replay, RefusesAnEndlessTrace) {
  for (const char* source : {"yes ''", "seq -f \"0 create $(printf '%0250d/' {1..60})%.0f\" inf"}) {
    const ProcessResult result =
        run_shell(fmt::format("lfsbench replay <({} 2>/dev/null)", source));
    EXPECT_TRUE(exits_with(1, result));
    EXPECT_NE(result.errors.find("replay a part of it"), std::string::npos) << result.errors;
  }
}

}  // namespace
}  // namespace tracklfs::test
