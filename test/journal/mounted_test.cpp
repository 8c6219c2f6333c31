// Skipping through a real mount of an emulated drive, in real time.
#include "support/mount_fixture.hpp"

namespace tracklfs::test {
namespace {

using MountedJournal = MountFixture;

TEST_F(MountedJournal, CountsItsCommitsAndKeepsThemThroughACrash) {
  REQUIRE(installed({"jq"}));
  emulate("x300");
  format("128M", {"--geometry", "none", "--journal-size", "2M"});
  mount();
  // More than the journal holds.
  EXPECT_TRUE(succeeds(shell(R"(
      head -c 4M /dev/urandom >$SCRATCH/original
      dd if=$SCRATCH/original of=log bs=32K oflag=dsync status=none
      lfsctl stat . --json | jq -e '.commits >= 100 and .missed_revolutions <= .commits
          and (.commit_latency_ms | 0 < .p50 and .p50 <= .p99 and .p99 <= .max)')")));
  crash();
  mount("journal=sequential");
  EXPECT_TRUE(succeeds(shell(R"(
      cmp $SCRATCH/original log
      lfsctl stat . --json | jq -e '.journal_mode == "sequential"')")));
}

// The image is in memory, since the host's own disk might rotate.
TEST_F(MountedJournal, DoesNotSkipOnAPlainLoopDevice) {
  REQUIRE(loop_access() + installed({"jq"}));
  const ScratchFolder memory("/dev/shm");
  image = memory / "image";
  attach_loop("32M");
  format();
  mount();
  EXPECT_TRUE(succeeds(shell(R"(lfsctl stat . --json | jq -e '.journal_mode == "sequential"')")));
}

}  // namespace
}  // namespace tracklfs::test
