// A video recorder: 16 cameras write 0.5 MB/s each, and the oldest clip is deleted at 90% full.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include <deque>
#include <filesystem>
#include <thread>

#include "base/file_descriptor.hpp"
#include "cleaner/write_cost.hpp"
#include "cli/mounted.hpp"
#include "cli/scratch_folder.hpp"
#include "device/loop_device.hpp"
#include "lfs/test_volume.hpp"
#include "support/machine.hpp"

namespace tracklfs::test {
namespace {

constexpr uint64_t kCameras = 16;
constexpr uint64_t kFrameBytes = 50'000;
constexpr Duration kFrameTime = std::chrono::milliseconds(100);
constexpr uint64_t kClipFrames = 100;

// The cameras begin their clips at different moments.
bool begins_clip(uint64_t camera, uint64_t frame) {
  return frame == 0 || (frame + camera * kClipFrames / kCameras) % kClipFrames == 0;
}

TEST(Cameras, NeedAlmostNoCleaning) {
  TestVolume disk({.device_bytes = 512 * kMiB,
                   .model = "cheetah15k5",
                   .volume = {.cache_bytes = 128 * kMiB, .seed = 1}});
  const std::string picture(kFrameBytes, '\0');
  std::deque<std::string> clips;
  std::array<InodeNumber, kCameras> current;
  Duration slowest{};
  const TimePoint began = disk.clock.now();
  for (uint64_t frame = 0; frame < 1500; ++frame) {
    for (uint64_t camera = 0; camera < kCameras; ++camera) {
      if (begins_clip(camera, frame)) {
        current[camera] = disk.create(clips.emplace_back(fmt::format("{}-{}", camera, frame)));
      }
      disk.write(current[camera], disk->inodes().stat(current[camera]).size, picture);
    }
    for (; disk->space().available_blocks < disk->space().total_blocks / 10; clips.pop_front()) {
      disk->names().unlink(kRootInode, clips.front());
    }
    disk.catch_up();
    slowest = std::max<Duration>(slowest, disk.clock.now() - (began + frame * kFrameTime));
    disk.clock.sleep_until(began + (frame + 1) * kFrameTime);
  }
  const WriteCost cost = write_cost_of(disk.cost());
  fmt::print("write cost {:.3f}, slowest frame {:.0f} ms\n", cost.write_cost,
             to_milliseconds(slowest));
  EXPECT_LT(slowest, std::chrono::seconds(1));
  EXPECT_LT(disk.cost().cleaner_written_bytes, disk.cost().user_bytes / 50);
}

// Through a mount, a loop device and a served drive. It depends on a quiet machine.
class CamerasInRealTime : public testing::Test {
 protected:
  void SetUp() override {
    if (std::getenv("TRACKLFS_REAL_TIME") == nullptr) {
      GTEST_SKIP() << "set TRACKLFS_REAL_TIME=1 to run this, on an idle machine";
    }
    REQUIRE(fuse_access() + loop_access());
  }

  // Each camera is a thread. Returns the slowest write.
  Duration record(uint64_t frames, Duration frame_time) {
    std::array<Duration, kCameras> slowest{};
    std::vector<std::jthread> cameras;
    for (uint64_t camera = 0; camera < kCameras; ++camera) {
      cameras.emplace_back([&, camera] { slowest[camera] = film(camera, frames, frame_time); });
    }
    cameras.clear();
    return std::ranges::max(slowest);
  }

  nlohmann::json cost() const {
    return nlohmann::json::parse(run_checked({"lfsctl", "cost", folder, "--json"}));
  }

  ScratchFolder scratch{"/dev/shm"};
  std::string folder = scratch.make_folder("mnt");

 private:
  Duration film(uint64_t camera, uint64_t frames, Duration frame_time) {
    const std::string picture = seeded_text(camera, kFrameBytes);
    const TimePoint began = system_clock().now();
    Duration slowest{};
    FileDescriptor clip;
    for (uint64_t frame = 0; frame < frames; ++frame) {
      if (begins_clip(camera, frame)) {
        clip = FileDescriptor::open(name_new_clip(), O_WRONLY | O_CREAT);
      }
      const TimePoint before = system_clock().now();
      EXPECT_EQ(write(clip.get(), picture.data(), picture.size()), kFrameBytes);
      slowest = std::max(slowest, system_clock().now() - before);
      std::this_thread::sleep_until(began + (frame + 1) * frame_time);
    }
    return slowest;
  }

  std::string name_new_clip() {
    const std::lock_guard lock(mutex_);
    struct statvfs space{};
    while (statvfs(folder.c_str(), &space) == 0 && space.f_bavail < space.f_blocks / 10) {
      std::filesystem::remove(fmt::format("{}/{}", folder, oldest_clip_++));
    }
    return fmt::format("{}/{}", folder, next_clip_++);
  }

  std::mutex mutex_;
  uint64_t oldest_clip_ = 0;
  uint64_t next_clip_ = 0;
};

TEST_F(CamerasInRealTime, NoWriteTakesASecond) {
  const std::string drive = "sim:x300:" + scratch / "image";
  run_checked({"mklfs", "--size", "1G", drive});
  const std::string served = scratch.make_folder("served");
  const Mounted server({"lfsdisk", "serve", drive, served}, served, Mounted::Kind::kDaemon);
  const LoopDevice loop(served + "/disk", {.direct = true});
  Mounted volume({"mount.lfs", loop.path(), folder, "-o", "foreground"}, folder,
                 Mounted::Kind::kDaemon);

  record(1400, kFrameTime / 12);  // fills the volume, and goes round once
  const nlohmann::json before = cost();
  const Duration slowest = record(200, kFrameTime);
  const nlohmann::json after = cost();
  const auto added = [&](const char* key) {
    return after.at(key).get<double>() - before.at(key).get<double>();
  };
  const double cleaned = added("cleaner_written_bytes") / added("user_bytes");
  fmt::print("slowest write {:.0f} ms; the cleaner moved {:.1f}% of what was written\n",
             to_milliseconds(slowest), 100 * cleaned);
  EXPECT_LT(slowest, std::chrono::seconds(1));
  EXPECT_LT(cleaned, 0.05);
  volume.unmount();
}

}  // namespace
}  // namespace tracklfs::test
