#include "crash_simulator/model.hpp"
#include "maintenance/rebuild.hpp"
#include "raid/mirror_rig.hpp"

namespace tracklfs::test {
namespace {

class SnapshotsOnAMirror : public MirrorRig {};

TEST_F(SnapshotsOnAMirror, ReachAMemberThatWasAway) {
  format_mirror(2, 48 * kMiB);
  const auto rewrite_and_keep = [&](const std::string& name) {
    put_file("file", kMiB);
    volume->snapshots().create({name});
  };
  rewrite_and_keep("both");
  volume->close();
  mount({drives[0]});
  rewrite_and_keep("alone");
  put_file("file", kMiB);
  const SnapshotSightings truth = look_at_snapshots(*volume);
  ASSERT_TRUE(rebuild_member(*volume, drives[1], {}).complete);
  volume->close();

  EXPECT_TRUE(is_whole_on_each());
  mount({drives[1]}, true);
  for (const auto& [name, kept] : truth) {
    EXPECT_EQ(look_at_snapshot(*volume, name).at("/file").digests, kept.at("/file").digests);
  }
}

}  // namespace
}  // namespace tracklfs::test
