#include "device/device_lock.hpp"

#include <filesystem>
#include <thread>

#include "base/aligned_buffer.hpp"
#include "cli/mounted.hpp"
#include "cli/scratch_folder.hpp"
#include "device/file_device.hpp"
#include "device/image.hpp"
#include "device/loop_device.hpp"
#include "support/machine.hpp"

namespace tracklfs::test {
namespace {

class Locking : public testing::Test {
 protected:
  Locking() { create_image(image, 16 * kMiB); }

  static bool is_refused(const std::string& path, bool read_only = false) {
    try {
      open_file_device(path, {.read_only = read_only, .timeout = {}});
      return false;
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), EBUSY) << error.what();
      return true;
    }
  }

  ScratchFolder scratch;
  std::string image = scratch / "image";
};

TEST_F(Locking, AWriterExcludesEveryoneUnderAnyName) {
  std::filesystem::create_symlink(image, scratch / "symlink");
  std::filesystem::create_hard_link(image, scratch / "link");
  auto writer = open_file_device(image);
  for (const std::string& name : {image, scratch / "symlink", scratch / "link"}) {
    EXPECT_TRUE(is_refused(name));
    EXPECT_TRUE(is_refused(name, true));
  }
  writer.reset();
  EXPECT_FALSE(is_refused(image));
}

TEST_F(Locking, AReaderBecomesAWriterOnlyWhenItIsAlone) {
  auto earlier = open_file_device(image, {.read_only = true});
  const auto reserved = open_file_device(image, {.read_only = true, .reserve = true});
  EXPECT_TRUE(is_refused(image, true));
  EXPECT_THROW(reserved->allow_writing(), Error);
  earlier.reset();
  EXPECT_TRUE(is_refused(image));

  const AlignedBuffer block = AlignedBuffer::zeroed(kBlockBytes);
  EXPECT_THROW(reserved->write({}, block.bytes()), Error);
  reserved->allow_writing();
  reserved->write_durably({}, block.bytes());
  EXPECT_TRUE(is_refused(image, true));
}

TEST_F(Locking, ReadersExcludeOnlyWriters) {
  const auto reader = open_file_device(image, {.read_only = true});
  EXPECT_FALSE(is_refused(image, true));
  EXPECT_TRUE(is_refused(image));
}

TEST_F(Locking, ReachesThroughLoopDevicesBothWays) {
  REQUIRE(loop_access());
  const LoopDevice first(image);
  const LoopDevice second(image);
  const LoopDevice stacked(first.path());
  const Words names = {image, first.path(), second.path(), stacked.path()};
  for (const std::string& held : names) {
    const auto writer = open_file_device(held);
    for (const std::string& name : names) {
      EXPECT_TRUE(is_refused(name)) << name << " while " << held << " is held";
    }
  }
}

TEST_F(Locking, LeavesOtherPartsOfAnImageFree) {
  REQUIRE(loop_access());
  const LoopDevice front(image, {.size_bytes = 8 * kMiB});
  const LoopDevice back(image, {.offset = 8 * kMiB});
  const auto writer = open_file_device(back.path());
  EXPECT_FALSE(is_refused(front.path()));
  EXPECT_TRUE(is_refused(image));
}

TEST_F(Locking, RefusesWhatAnotherFileSystemHasMounted) {
  REQUIRE(loop_access() + installed({"mkfs.ext4"}));
  const LoopDevice loop(image);
  const LoopDevice other(image);
  const std::string folder = scratch.make_folder("mnt");
  run_checked({"mkfs.ext4", "-q", loop.path()});
  const Mounted mounted({"mount", loop.path(), folder}, folder, Mounted::Kind::kHelper);
  for (const std::string& name : {image, loop.path(), other.path()}) {
    EXPECT_TRUE(is_refused(name)) << name;
  }
}

TEST_F(Locking, LeavesTheExclusiveClaimToAMount) {
  REQUIRE(loop_access());
  const LoopDevice loop(image);
  const auto writer = open_file_device(loop.path());
  EXPECT_TRUE(FileDescriptor::try_open(loop.path(), O_RDWR | O_EXCL));
}

TEST_F(Locking, WaitsForAConcurrentHolderThatIsClosing) {
  auto writer = open_file_device(image);
  announce_closing();
  const std::jthread closer([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    writer.reset();
  });
  EXPECT_NO_THROW(open_file_device(image, {.timeout = std::chrono::milliseconds(50)}));
}

}  // namespace
}  // namespace tracklfs::test
