// Clusters that snapshots hold.
#include "cleaner/cleaner.hpp"
#include "packing/packing_rig.hpp"
#include "snapshots/stream_rig.hpp"

namespace tracklfs::test {
namespace {

TEST_F(PackingRig, ASnapshotIsChargedForAClusterOnceTheLiveFileHasNoneOfIt) {
  const std::string text = compressible_text(random, 64 * kClusterSpan);
  const InodeNumber file = store("text", text);
  const uint64_t stored_blocks = sectors_of(file) / kSectorsPerBlock;
  volume().snapshots().create({"before"});
  for (uint64_t offset = 0; offset < text.size(); offset += kClusterSpan) {
    volume().files().punch_hole(file, offset, kClusterSpan - kBlockBytes);
  }
  EXPECT_LT(volume().snapshots().exclusive_blocks("before"), 16U);  // metadata alone
  volume().names().unlink(kRootInode, "text");
  disk->catch_up();
  EXPECT_NEAR(ratio(volume().snapshots().exclusive_blocks("before"), stored_blocks), 1, 0.1);
  EXPECT_EQ(findings(), "");
  EXPECT_TRUE(read_tree(*disk, volume().snapshots().find("before").root).at("text") == text);
}

TEST_P(PackingOnBothDrives, SnapshotsOutlastCleaningSendingDeletionAndRollback) {
  TestVolume copy(setup_with({}));
  std::map<std::string, TreeContents> models;
  std::optional<std::string> previous;
  const auto churn = [&] {
    for (unsigned change = 0; change < 40; ++change) {
      change_at_random(*disk, random, 300 * kKiB, assorted_text);
      if (change % 4 == 0) {
        volume().syncer().sync_all();
      }
    }
    disk->catch_up();
    disk->housekeeper->cleaner().clean(0.95, {});
    ASSERT_EQ(findings(), "");
    for (const auto& [name, model] : models) {
      ASSERT_TRUE(read_tree(*disk, volume().snapshots().find(name).root) == model) << name;
    }
  };
  for (const std::string name : {"a", "b", "c", "d", "e"}) {
    churn();
    models[name] = read_tree(*disk);
    volume().snapshots().create({name});
    receive_stream(copy, send_stream(*disk, name, std::exchange(previous, name)));
    ASSERT_TRUE(read_tree(copy) == models[name]) << name;
  }
  EXPECT_GT(sharing_of(*disk).forwarded_through, 0);
  volume().snapshots().roll_back("d");
  models.erase("e");
  EXPECT_TRUE(read_tree(*disk) == models["d"]);
  for (const std::string name : {"b", "d", "a", "c"}) {
    churn();
    volume().snapshots().remove(name);
    models.erase(name);
  }
  churn();
  EXPECT_EQ(sharing_of(*disk).held_blocks, 0);
}

}  // namespace
}  // namespace tracklfs::test
