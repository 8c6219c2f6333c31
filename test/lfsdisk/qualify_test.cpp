// lfsdisk qualify. What it measures depends on the machine, so these check what it reports on.
#include <nlohmann/json.hpp>

#include <filesystem>

#include "cli/scratch_folder.hpp"
#include "device/file_device.hpp"
#include "device/image.hpp"
#include "device/loop_device.hpp"
#include "support/machine.hpp"

namespace tracklfs::test {
namespace {

class LfsdiskQualify : public testing::Test {
 protected:
  LfsdiskQualify() { create_image(image, 320 * kMiB); }

  ProcessResult qualify(const std::string& device, const Words& options = {"--erase"}) const {
    Words words{"lfsdisk", "qualify", device, "--time=100ms", "-o", scratch / "report"};
    words.insert(words.end(), options.begin(), options.end());
    return run_program(words);
  }
  nlohmann::json findings() const {
    return nlohmann::json::parse(read_whole_file(scratch / "report.json"));
  }

  ScratchFolder scratch;
  std::string image = scratch / "image";
};

TEST_F(LfsdiskQualify, ErasesNothingWithoutConsentOrWithoutAPlaceForItsReport) {
  run_checked({"mklfs", "-q", image});
  EXPECT_TRUE(exits_with(2, qualify(image, {})));
  EXPECT_TRUE(exits_with(2, qualify(image, {"-f"})));
  EXPECT_NE(qualify(image).errors.find("holds a trackLFS volume"), std::string::npos);
  EXPECT_TRUE(exits_with(1, qualify(image, {"--erase", "-f", "-o", scratch / "no/folder"})));
  {
    const auto in_use = open_file_device(image);
    EXPECT_TRUE(exits_with(1, qualify(image, {"--erase", "-f"})));
  }
  write_whole_file(scratch / "report.json", "an earlier one");
  EXPECT_TRUE(exits_with(1, qualify(image, {"--erase", "-f"})));
  EXPECT_EQ(read_whole_file(scratch / "report.json"), "an earlier one");
  EXPECT_TRUE(succeeds(run_program({"fsck.lfs", image})));
}

TEST_F(LfsdiskQualify, TriesBothCacheSettingsWhereItCan) {
  run_checked({"mklfs", "-qf", "--mirror", "--size=320M", image + "," + scratch / "other"});
  const ProcessResult result = qualify("sim:x300:" + image, {"--erase", "-f"});
  ASSERT_TRUE(succeeds(result));
  EXPECT_TRUE(succeeds(run_program({"mklfs", "-q", image})));
  EXPECT_EQ(result.output, read_whole_file(scratch / "report.txt"));
  const nlohmann::json found = findings();
  EXPECT_EQ(found["drive"]["kind"], "emulated drive");
  EXPECT_GT(found["tracks"]["count"], 0);
  ASSERT_EQ(found["cache_settings"].size(), 2U);
  for (const nlohmann::json& trial : found["cache_settings"]) {
    EXPECT_EQ(trial.at("write_cache"), trial.at("as_found"));
    EXPECT_GT(trial.at("skipping").at("sequential_ms"), 0);
    EXPECT_NE(trial.at("flushes").at("verdict"), "answered_by_cache");
  }
}

TEST_F(LfsdiskQualify, ComparesFileSystemsNamesNoSerialNumberAndLeavesTheDriveBlank) {
  REQUIRE(fuse_access() + loop_access() + installed({"mkfs.ext4", "mkfs.xfs"}));
  const LoopDevice loop(image, {.direct = true});
  const std::string link = scratch / "ata-DISK_SERIAL4711";
  std::filesystem::create_symlink(loop.path(), link);
  ASSERT_TRUE(succeeds(qualify(link)));

  const nlohmann::json found = findings();
  EXPECT_TRUE(found["cache_settings"][1].contains("error"));
  ASSERT_EQ(found["file_systems"]["workloads"].size(), 4U) << found["file_systems"];
  for (const nlohmann::json& workload : found["file_systems"]["workloads"]) {
    for (size_t peer = 0; peer < 3; ++peer) {
      EXPECT_GT(workload.at("results").at(peer).value("median", 0.0), 0) << workload;
    }
  }
  EXPECT_EQ((found.dump() + read_whole_file(scratch / "report.txt")).find("SERIAL"),
            std::string::npos);
  EXPECT_TRUE(succeeds(run_program({"mklfs", "-q", loop.path()})));
}

}  // namespace
}  // namespace tracklfs::test
