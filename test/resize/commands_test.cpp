// lfsctl resize, label and uuid, and the reserve for root, through real mounts.
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/statvfs.h>

#include <atomic>
#include <boost/algorithm/string/replace.hpp>
#include <future>

#include "lfsctl/fixture.hpp"

namespace tracklfs::test {
namespace {

class LifeCycle : public Lfsctl {
 protected:
  // Runs a section's block of commands in docs/resizing.md, on this test's paths.
  testing::AssertionResult follows_manual(const std::string& heading) const {
    static constexpr std::string_view kOpening = "```sh\n";
    std::string text = read_whole_file("docs/resizing.md");
    text = text.substr(text.find(kOpening, text.find("# " + heading + "\n")) + kOpening.size());
    text = text.substr(0, text.find("```"));
    for (const char* name : {"data.img", "copy.img", "a.img", "b.img"}) {
      boost::replace_all(text, std::string(" ") + name, " " + (scratch / name));
    }
    boost::replace_all(text, "/srv/data", mount_point);
    return succeeds(shell("cd /\n" + text));
  }

  struct statvfs space() const {
    struct statvfs found{};
    EXPECT_EQ(statvfs(mount_point.c_str(), &found), 0);
    return found;
  }

  static constexpr const char* kAsNobody = "setpriv --reuid 65534 --regid 65534 --clear-groups ";
};

// As fsx does: random writes, truncations and syncs, with each read held against a model.
void exercise_file(const std::string& path, std::string& model, const std::atomic<bool>& stop) {
  const FileDescriptor file = FileDescriptor::open(path, O_RDWR);
  for (Random random(1); !stop;) {
    const auto offset = static_cast<off_t>(random.below(model.size()));
    std::string bytes = seeded_text(random.next(), random.between(1, 64 * kKiB));
    if (random.chance(0.5) && model.size() < 4 * kMiB) {
      ASSERT_EQ(pwrite(file.get(), bytes.data(), bytes.size(), offset), std::ssize(bytes));
      model.replace(offset, bytes.size(), bytes);
    } else if (random.chance(0.1)) {
      model.resize(kMiB + random.below(2 * kMiB));
      ASSERT_EQ(ftruncate(file.get(), std::ssize(model)), 0);
    } else if (random.chance(0.5)) {
      ASSERT_EQ(fsync(file.get()), 0);
      posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
    } else {
      bytes.resize(pread(file.get(), bytes.data(), bytes.size(), offset));
      ASSERT_TRUE(bytes == model.substr(offset, bytes.size()));
    }
  }
}

TEST_F(LifeCycle, AnImageGrowsTenfoldAndShrinksBackUnderConcurrentWrites) {
  device = image = scratch / "data.img";
  format("100M");
  mount();
  std::string model = seeded_text(1, kMiB);
  write_whole_file(at("busy"), model);
  const uint64_t blocks = space().f_blocks;
  std::atomic<bool> stop = false;
  auto writer = std::async(std::launch::async, [&] { exercise_file(at("busy"), model, stop); });
  EXPECT_TRUE(follows_manual("Growing"));
  EXPECT_GT(space().f_blocks, 10 * blocks);
  EXPECT_TRUE(
      succeeds(shell("head -c 100M /dev/zero >ballast; head -c 5M /dev/urandom >far\n"
                     "cp far $SCRATCH; sync far")));
  EXPECT_TRUE(says(1, "its least size is", {"resize", mount_point, "100M"}));
  EXPECT_TRUE(succeeds(shell("rm ballast; lfsctl snapshot create . kept")));
  EXPECT_TRUE(follows_manual("Shrinking"));
  stop = true;
  writer.get();
  EXPECT_EQ(std::filesystem::file_size(image), 100 * kMiB);

  unmount();
  EXPECT_TRUE(fsck_is_clean());
  mount();
  EXPECT_TRUE(read_whole_file(at("busy")) == model);
  EXPECT_TRUE(succeeds(shell("cmp far $SCRATCH/far; cmp .snapshots/kept/far far")));
}

TEST_F(LifeCycle, AMountSeesItsBlockDeviceGrow) {
  REQUIRE(loop_access());
  attach_loop("32M");
  format();
  mount();
  ASSERT_TRUE(succeeds(shell("truncate -s 96M $IMAGE; losetup --set-capacity $DEVICE")));
  EXPECT_TRUE(says(0, "the device has 64", {"stat", mount_point}));
  EXPECT_EQ(ask({"resize", device, "max"}).at("new_bytes"), 96 * kMiB);
  EXPECT_EQ(number("stat", mount_point, "unused_bytes"), 0U);
  EXPECT_TRUE(succeeds(shell("fallocate -l 60M file; mount -o remount,ro $MNT")));
  EXPECT_TRUE(says(1, "read-only", {"resize", mount_point, "90M"}));
  EXPECT_TRUE(says(1, "read-only", {"label", mount_point, "name"}));
}

TEST_F(LifeCycle, AnUnmountedMirrorIsResizedAndBadSizesAreRefused) {
  device = scratch / "a.img" + "," + scratch / "b.img";
  run_checked({"mklfs", "--mirror", "--size", "100M", device});
  EXPECT_TRUE(
      succeeds(shell("cd $SCRATCH; truncate -s 1G a.img b.img; lfsctl resize $DEVICE max")));
  EXPECT_GT(number("stat", device, "volume_bytes"), 1000 * kMiB);
  mount();
  EXPECT_TRUE(follows_manual("Mirrors"));
  EXPECT_TRUE(says(0, "good", {"health", mount_point}));
  unmount();
  EXPECT_TRUE(fsck_is_clean());
  EXPECT_TRUE(says(2, "or max", {"resize", device, "large"}));
  EXPECT_TRUE(says(2, "relative", {"resize", device, "+1G"}));
  EXPECT_TRUE(says(1, "least size", {"resize", device, "0"}));
}

TEST_F(LifeCycle, ALabelChangesByCommandOrIoctlAndOutlivesACrash) {
  format("32M", {"--label", "old"});
  EXPECT_TRUE(says(0, "a\\xff\n", {"label", device, "a\xff"}));
  EXPECT_TRUE(says(2, "may have 64", {"label", device, std::string(65, 'x')}));
  mount();
  ASSERT_TRUE(follows_manual("The label"));
  {
    const FileDescriptor root = FileDescriptor::open(mount_point, O_RDONLY);
    std::array<char, FSLABEL_MAX> label{};
    ASSERT_EQ(ioctl(root.get(), FS_IOC_GETFSLABEL, label.data()), 0);
    EXPECT_STREQ(label.data(), "archive");
    label.fill('x');
    EXPECT_TRUE(ioctl(root.get(), FS_IOC_SETFSLABEL, label.data()) != 0 && errno == EINVAL);
    label[64] = '\0';
    ASSERT_EQ(ioctl(root.get(), FS_IOC_SETFSLABEL, label.data()), 0);
  }
  run_checked({"lfsctl", "snapshot", "create", mount_point, "first"});  // also a new superblock
  crash();
  EXPECT_EQ(ask({"label", device}).at("label"), std::string(64, 'x'));
  EXPECT_EQ(ask({"label", device, ""}).at("label"), "");
  EXPECT_TRUE(fsck_is_clean());
}

TEST_F(LifeCycle, ACopyGetsAUuidOfItsOwn) {
  device = image = scratch / "data.img";
  format("32M");
  const Json uuid = ask({"uuid", device});
  ASSERT_TRUE(follows_manual("The UUID"));
  EXPECT_EQ(ask({"uuid", device}), uuid);
  EXPECT_NE(ask({"uuid", scratch / "copy.img"}), uuid);
  EXPECT_TRUE(succeeds(run_program({"fsck.lfs", "-fn", scratch / "copy.img"})));
  EXPECT_TRUE(says(2, "not a UUID", {"uuid", device, "12"}));
  mount();
  EXPECT_TRUE(says(1, "unmount it", {"uuid", device, "new"}));
}

TEST_F(LifeCycle, AJournalDeviceFollowsANewUuidOnlyIfItIsNamed) {
  const std::string journal = scratch / "journal";
  const std::string copy = scratch / "copy.img";
  const std::string uuid = "6f1c0b1e-52d4-4a57-9d0e-3b8a1c7e9f20";
  ASSERT_TRUE(succeeds(shell("truncate -s 8M " + journal)));
  format("32M", {"--journal-device", journal});
  std::filesystem::copy_file(image, copy);
  EXPECT_TRUE(says(1, "journal drop", {"uuid", copy, "new"}));
  run_checked({"lfsctl", "journal", "drop", copy, "--journal-device", "none"});
  run_checked({"lfsctl", "uuid", copy, "new"});

  run_checked({"lfsctl", "uuid", device, uuid, "--journal-device", journal});
  EXPECT_NE(run_checked({"mount.lfs", "--identify", journal}).find(uuid), std::string::npos);
  mount("journal_device=" + journal);
  EXPECT_EQ(ask({"stat", mount_point}).at("uuid"), uuid);
}

TEST_F(LifeCycle, RootCanWriteAfterAUserHasFilledTheVolume) {
  REQUIRE(geteuid() == 0 ? "" : "it needs root");
  format("32M");
  mount();
  EXPECT_EQ(space().f_bavail, space().f_bfree);
  remount("reserve_root=10%");
  const struct statvfs empty = space();
  EXPECT_NEAR(static_cast<double>(empty.f_bfree - empty.f_bavail),
              static_cast<double>(empty.f_blocks) / 10, 16);

  ASSERT_TRUE(succeeds(shell(fmt::format(R"sh(
    chmod 777 .
    {0} touch offered
    {0} fallocate -l $(($(stat -f -c %f .) * 4))K offered && exit 1
    {0} fallocate -l $(($(stat -f -c %a .) * 4))K offered
    {0} sh -c 'cat /dev/zero >rest' && exit 1
    {0} sh -c 'while echo >small$((count += 1)); do :; done' || true
    {0} mkdir $(seq 100) && exit 1
    head -c 2M /dev/zero >log
    {0} dd if=/dev/zero of=offered bs=1M count=1 conv=notrunc
    {0} mv offered renamed
    {0} rm renamed)sh",
                                         kAsNobody))));
  unmount();
  for (const char* bad : {"51%", "-1%", "5", "%", "nan%"}) {
    EXPECT_NE(
        run_program({"mount.lfs", device, mount_point, "-o", std::string("reserve_root=") + bad})
            .errors.find("reserve_root"),
        std::string::npos);
  }
}

}  // namespace
}  // namespace tracklfs::test
