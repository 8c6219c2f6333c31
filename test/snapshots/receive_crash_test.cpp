#include "check/check.hpp"
#include "snapshots/stream_rig.hpp"
#include "support/effort.hpp"
#include "support/fallible_drive.hpp"

namespace tracklfs::test {
namespace {

class CutReceive : public testing::TestWithParam<bool> {};

// With the parameter the stream is cut short too, so that the power also fails in the rollback.
TEST_P(CutReceive, LeavesTheOldFilesOrTheNewAndCanBeRepeated) {
  Random random(8);
  TestVolume source;
  std::vector<TreeContents> trees;
  for (const char* name : {"old", "new"}) {
    for (unsigned change = 0; change < 60; ++change) {
      change_at_random(source, random, 400 * kKiB);
    }
    trees.push_back(read_tree(source));
    source->snapshots().create({name});
  }
  const std::string stream = send_stream(source, "new", "old");
  TestVolume backup;
  receive_stream(backup, send_stream(source, "old"));
  backup->close();

  FallibleDrive drive(backup.memory);
  std::vector<std::unique_ptr<FallibleDrive>> cuts;
  {
    Volume volume(drive, backup.clock, backup.setup.volume);
    drive.observe_writes([&](const IoRequest&) { cuts.push_back(drive.after_power_cut(random)); });
    const auto checkpoint_often = [&](uint64_t, uint64_t) {
      if (random.chance(0.05)) {
        volume.checkpoint(CheckpointReason::kRequest);
      }
      return true;
    };
    const std::string_view sent =
        std::string_view(stream).substr(0, stream.size() - (GetParam() ? 1 : 0));
    EXPECT_EQ(error_from([&] { volume.streams().receive(source_of(sent), checkpoint_often); }),
              GetParam() ? EBADMSG : 0);
    cuts.push_back(drive.after_power_cut(random));
  }

  std::set<size_t> outcomes;
  for (size_t left = cuts.size(); left > 0; left -= std::min<size_t>(left, 8 / trials(8))) {
    FallibleDrive& cut = *cuts[left - 1];
    const CheckReport report = check_volume(cut, backup.clock, {});
    ASSERT_TRUE(report.clean()) << report.text();
    backup.housekeeper.reset();
    backup.volume.emplace(cut, backup.clock, backup.setup.volume);
    const size_t snapshots = backup->snapshots().list().size();
    outcomes.insert(snapshots);
    ASSERT_TRUE(read_tree(backup) == trees.at(snapshots - 1));
    if (snapshots == 1) {
      receive_stream(backup, stream);
    }
    ASSERT_TRUE(read_tree(backup, backup->snapshots().find("new").root) == trees[1]);
    backup.volume.reset();
  }
  EXPECT_EQ(outcomes.size(), GetParam() ? 1 : 2);
}

INSTANTIATE_TEST_SUITE_P(WholeAndTruncated, CutReceive, testing::Bool());

}  // namespace
}  // namespace tracklfs::test
