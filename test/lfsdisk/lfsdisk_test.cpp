#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "cli/mounted.hpp"
#include "cli/scratch_folder.hpp"
#include "device/image.hpp"
#include "device/loop_device.hpp"
#include "geom/profile.hpp"
#include "sim/blank_drive.hpp"
#include "support/machine.hpp"

namespace tracklfs::test {
namespace {

using namespace std::chrono_literals;

// The image is on tmpfs, so that the host's disk adds nothing to the emulated times.
class Lfsdisk : public testing::Test {
 protected:
  Lfsdisk() { create_image(image, 512 * kMiB); }

  std::string emulated(const std::string& model) const { return "sim:" + model + ":" + image; }

  static nlohmann::json probe(const std::string& device, Words words = {}) {
    words.insert(words.begin(), {"lfsdisk", "probe", device, "--json"});
    return nlohmann::json::parse(run_checked(words));
  }

  static testing::AssertionResult is_refused(const Words& words, const std::string& cause) {
    const ProcessResult result = run_program(words);
    return testing::AssertionResult(result.status != 0 &&
                                    result.errors.find(cause) != std::string::npos)
           << "status " << result.status << ": " << result.errors;
  }

  static std::vector<uint64_t> true_track_starts(const std::string& model) {
    BlankDrive drive(load_model(model), 512 * kMiB);
    std::vector<uint64_t> starts;
    for (auto track = drive.device.track_at({0}); track;
         track = drive.device.track_at(track->end())) {
      starts.push_back(byte_offset(track->start));
    }
    return starts;
  }

  Mounted serve(const std::string& model) const {
    return {{"lfsdisk", "serve", emulated(model), served}, served, Mounted::Kind::kDaemon};
  }

  ScratchFolder scratch{"/dev/shm"};
  std::string image = scratch / "image";
  std::string profile = scratch / "profile";
  std::string served = scratch.make_folder("served");
};

TEST_F(Lfsdisk, ListsTheBuiltInModelsAndChecksAFile) {
  const std::string list = run_checked({"lfsdisk", "models"});
  for (const char* name : {"atlas10k ", "atlas10k2 ", "cheetah15k5 ", "x300 ", "flash "}) {
    EXPECT_NE(list.find(name), std::string::npos) << name;
  }
  write_whole_file(scratch / "own.model", "base = x300\nrpm = fast\n");
  EXPECT_TRUE(is_refused({"lfsdisk", "models", scratch / "own.model"}, "line 2"));
}

TEST_F(Lfsdisk, FindsNoRotationOnTmpfsOrFlash) {
  for (const std::string& device : {image, emulated("flash")}) {
    const nlohmann::json found = probe(device);
    EXPECT_EQ(found.at("rotating"), false);
    EXPECT_TRUE(found.at("rpm").is_null());
    EXPECT_TRUE(found.at("zero_latency").is_null());
    EXPECT_TRUE(found.at("track_starts").empty());
  }
}

TEST_F(Lfsdisk, SavesAProfileThatOnlyItsOwnDriveMayReplace) {
  const nlohmann::json found = probe(emulated("cheetah15k5"), {"-o", profile});
  EXPECT_EQ(found.at("rotating"), true);
  EXPECT_EQ(found.at("track_starts"), true_track_starts("cheetah15k5"));
  const std::string saved = read_whole_file(profile);
  EXPECT_TRUE(parse_profile(saved, profile).complete());
  EXPECT_TRUE(is_refused({"lfsdisk", "probe", emulated("x300"), "-o", profile}, "of the drive"));
  EXPECT_EQ(read_whole_file(profile), saved);
}

TEST_F(Lfsdisk, NeverOverwritesWhatIsNoProfile) {
  write_whole_file(profile, "my thesis\n");
  EXPECT_TRUE(is_refused({"lfsdisk", "probe", image, "-o", profile}, "not a profile"));
  EXPECT_EQ(read_whole_file(profile), "my thesis\n");
  EXPECT_TRUE(is_refused({"lfsdisk", "probe", image, "-o", image}, image));
  EXPECT_EQ(std::filesystem::file_size(image), 512 * kMiB);
  EXPECT_TRUE(is_refused({"lfsdisk", "probe", image, "-o", served}, "not a regular file"));
  EXPECT_TRUE(is_refused({"lfsdisk", "probe", image, "-o", scratch / "no/file"}, "cannot write"));
}

TEST_F(Lfsdisk, SaysWhatIsWrongWithItsOperands) {
  EXPECT_TRUE(is_refused({"lfsdisk", "probe", scratch / "absent"}, "absent"));
  EXPECT_TRUE(is_refused({"lfsdisk", "probe", emulated("x400")}, "built-in model"));
  EXPECT_TRUE(is_refused({"lfsdisk", "probe", image, "--time", "soon"}, "soon"));
  EXPECT_TRUE(is_refused({"lfsdisk", "serve", image, served}, "not an emulated drive"));
  EXPECT_TRUE(is_refused({"lfsdisk", "serve", emulated("x300"), image}, "not a directory"));
}

TEST_F(Lfsdisk, ServesAnyBytesOfTheImageAndLocksIt) {
  REQUIRE(fuse_access());
  write_whole_file(scratch / "data", seeded_text(1, 300'001));
  Mounted server = serve("x300+4kn");
  EXPECT_EQ(std::filesystem::file_size(served + "/disk"), 512 * kMiB);
  EXPECT_TRUE(succeeds(run_shell(fmt::format(
      "cd {}; dd if=data of=served/disk bs=70001 seek=777 oflag=seek_bytes conv=notrunc,fsync\n"
      "cmp -n 300001 data served/disk 0 777",
      scratch.path()))));
  EXPECT_TRUE(is_refused({"lfsdisk", "serve", emulated("x300"), scratch.make_folder("b")}, image));
  server.unmount();
  EXPECT_TRUE(succeeds(run_program({"cmp", "-n", "300001", scratch / "data", image, "0", "777"})));
}

TEST_F(Lfsdisk, CarriesExt4ThroughALoopDevice) {
  REQUIRE(fuse_access() + loop_access() + installed({"mkfs.ext4", "fsck.ext4"}));
  Mounted server = serve("x300");
  {
    const LoopDevice loop(served + "/disk", {.direct = true});
    run_checked({"mkfs.ext4", "-q", "-d", "src/geom", loop.path()});
  }
  server.unmount();
  EXPECT_TRUE(succeeds(run_program({"fsck.ext4", "-fn", image})));
}

// These depend on a quiet machine.
class LfsdiskInRealTime : public Lfsdisk {
 protected:
  void SetUp() override {
    if (std::getenv("TRACKLFS_REAL_TIME") == nullptr) {
      GTEST_SKIP() << "set TRACKLFS_REAL_TIME=1 to run this, on an idle machine";
    }
    REQUIRE(fuse_access() + loop_access());
  }
};

TEST_F(LfsdiskInRealTime, FindsTheTracksOfAServedDriveByTimingAlone) {
  for (const char* model : {"x300", "cheetah15k5", "atlas10k", "atlas10k2"}) {
    const Mounted server = serve(model);
    const LoopDevice loop(served + "/disk", {.direct = true});
    const TimePoint start = system_clock().now();
    const std::set<uint64_t> found = probe(loop.path()).at("track_starts");
    const Duration elapsed = system_clock().now() - start;
    const std::vector<uint64_t> real = true_track_starts(model);
    const auto right = std::ranges::count_if(real, [&](uint64_t at) { return found.contains(at); });
    fmt::print("{}: {} of {} boundaries, {} invented, in {:.1f} s\n", model, right, real.size(),
               found.size() - right, to_seconds(elapsed));
    EXPECT_GE(ratio(right, real.size()), 0.99);
    EXPECT_LT(elapsed, 30s);
  }
}

TEST_F(LfsdiskInRealTime, CarriesOnAfterCtrlC) {
  std::filesystem::resize_file(image, 16 * kGiB);
  Process first({"lfsdisk", "probe", emulated("x300+blind"), "-o", profile});
  ASSERT_FALSE(first.ends_within(10s));
  first.signal(SIGINT);
  EXPECT_EQ(first.wait(1s).status, 130);
  const DiskProfile part = parse_profile(read_whole_file(profile), profile);
  EXPECT_FALSE(part.tracks.empty());
  const nlohmann::json more = probe(emulated("x300+blind"), {"-o", profile, "--time", "8s"});
  EXPECT_GT(more.at("track_count"), part.tracks.track_count());
}

}  // namespace
}  // namespace tracklfs::test
