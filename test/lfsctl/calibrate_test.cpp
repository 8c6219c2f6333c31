// lfsctl calibrate, and what stat and health say of skipping. A busy machine may make any of these
// timings too noisy, but never gives a wrong verdict.
#include "device/file_device.hpp"
#include "device/image.hpp"
#include "lfs/mkfs.hpp"
#include "lfs/volume.hpp"
#include "sim/sim_device.hpp"
#include "support/mount_fixture.hpp"

namespace tracklfs::test {
namespace {

class LfsctlCalibrate : public MountFixture {
 protected:
  void SetUp() override {
    MountFixture::SetUp();
    if (!IsSkipped()) {
      REQUIRE(installed({"jq"}));
    }
  }
};

TEST_F(LfsctlCalibrate, KeepsEveryFsyncThatComesMeanwhile) {
  emulate("x300+nofua");
  format("128M", {"--geometry", "none", "--journal-size", "8M"});
  mount();
  EXPECT_TRUE(succeeds(shell(R"(
      head -c 1M /dev/urandom >$SCRATCH/original
      dd if=$SCRATCH/original of=log bs=4K oflag=dsync status=none &
      lfsctl calibrate . --json >$SCRATCH/result && status=0 || status=1
      wait $!
      jq -e --argjson status $status '.measured == ($status == 0) and (.drives[0] |
          (.verdict == "pays" or .verdict == "too_noisy") and .write_cache and .fua == false)' \
          $SCRATCH/result)")));
  crash();
  mount();
  EXPECT_TRUE(succeeds(shell("cmp $SCRATCH/original log")));
  unmount();
  EXPECT_TRUE(fsck_is_clean());
}

TEST_F(LfsctlCalibrate, TriesBothCacheSettingsAndLeavesTheOneItFound) {
  emulate("x300+mediacache+media_cache_ms=0.1");
  format("128M", {"--geometry", "none"});
  mount();
  EXPECT_TRUE(succeeds(shell(R"(
      { lfsctl calibrate . --both-caches --json || true; } |
          jq -e '.drives[0].write_cache and .with_cache_switched[0].write_cache == false'
      lfsctl stat . | grep -q 'write cache on, FUA on')")));
}

TEST_F(LfsctlCalibrate, MeasuresEachMemberOfAnArray) {
  EXPECT_TRUE(succeeds(shell(R"(
      cd $SCRATCH
      truncate -s 48M a b
      quick=x300+media_cache_ms=0.1
      members=sim:$quick:a,sim:$quick+nofua:b
      mklfs --geometry none --mirror $members
      { lfsctl calibrate $members --both-caches --json || true; } |
          jq -e '[.drives[].fua] == [true, false]
              and [.with_cache_switched[].write_cache] == [false, false]')")));
}

TEST_F(LfsctlCalibrate, StatSaysWhySkippingIsOffAndOnlyAWritableVolumeIsMeasured) {
  emulate("flash");
  format("64M");
  EXPECT_TRUE(succeeds(shell(R"(
      { lfsctl calibrate $DEVICE || true; } | grep -E 'wait for no rotation|too noisy'
      lfsctl stat $DEVICE | grep -E 'not skipping .*(wait for no rotation|too noisy)')")));
  mount("journal=sequential");
  EXPECT_TRUE(succeeds(shell(R"(
      lfsctl stat . --json | jq -e '.skipping == "switched_off"'
      lfsctl health . --json | jq -e '.warnings == []')")));
  remount("ro");
  const ProcessResult refused = shell("lfsctl calibrate .");
  EXPECT_TRUE(exits_with(1, refused));
  EXPECT_NE(refused.errors.find("read-only"), std::string::npos) << refused.errors;
}

TEST_F(LfsctlCalibrate, HealthWarnsOfLostSkippingAndStaysGood) {
  // In virtual time, so that the verdicts are certain.
  create_image(image, 64 * kMiB);
  {
    const std::unique_ptr<BlockDevice> file = open_file_device(image, {});
    VirtualClock clock;
    SimDevice disk(load_model("x300"), *file, clock);
    format_volume(disk, clock, {});
    SimDevice cached(load_model("x300+mediacache"), *file, clock);
    Volume(cached, clock, {}).close();
  }
  EXPECT_TRUE(succeeds(shell(R"(
      lfsctl health $IMAGE | grep 'Warning .*skipping has been lost.*lfsctl calibrate'
      lfsctl health $IMAGE --json | jq -e '.healthy and (.warnings | length == 1)'
      lfsctl stat $IMAGE --json | jq -e '.skipping == "cache_hides_rotation"'
      lfsctl calibrate $IMAGE || exit 0
      lfsctl health $IMAGE --json | jq -e '.warnings == []')")));
}

}  // namespace
}  // namespace tracklfs::test
