// What an administrator sees of damage, through the commands and a real mount.
#include <fcntl.h>

#include <deque>

#include "base/file_descriptor.hpp"
#include "damage/damage_fixture.hpp"
#include "lfs/format/checksum.hpp"
#include "support/mount_fixture.hpp"

namespace tracklfs::test {
namespace {

class DamageCommands : public MountFixture {
 protected:
  void save(const MemoryDevice& contents) const {
    std::string bytes(contents.info().size_bytes, '\0');
    contents.peek(0, std::as_writable_bytes(std::span(bytes)));
    write_whole_file(image, bytes);
  }

  void save_with_damage_at(Sector sector) const {
    MemoryDevice contents(specimen.image);
    contents.poke(byte_offset(sector), text_bytes("rot"));
    save(contents);
  }

  void save_with_superblock(const std::function<void(Superblock&)>& edit) const {
    Superblock super = specimen.super;
    edit(super);
    set_checksum(std::as_writable_bytes(std::span(&super, 1)));
    MemoryDevice contents(specimen.image);
    for (const Sector sector : kSuperblockSectors) {
      contents.poke(byte_offset(sector), bytes_of(super));
    }
    save(contents);
  }

  ProcessResult fsck(const std::string& option) const {
    return run_program({"fsck.lfs", option, image});
  }

  void expect_refusal(const Words& command, std::string_view cause) const {
    const ProcessResult result = run_program(command);
    EXPECT_NE(result.status, 0) << testing::PrintToString(command);
    EXPECT_TRUE(mentions(result.errors, cause));
  }

  const Specimen& specimen = Specimen::crashed();
};

TEST_F(DamageCommands, FsckExitsAsBootScriptsExpect) {
  save(specimen.image);
  for (const char* option : {"-n", "-a", "-pf", "-y"}) {
    EXPECT_TRUE(exits_with(0, fsck(option)));
  }
  save_with_damage_at(kCheckpointSectors[0]);
  EXPECT_TRUE(exits_with(4, fsck("-n")));
  EXPECT_TRUE(exits_with(1, fsck("-p")));
  EXPECT_TRUE(exits_with(0, fsck("-n")));

  save_with_damage_at(specimen.block("/home/big").pointer.sector());
  EXPECT_TRUE(exits_with(4, fsck("-pf")));
  const ProcessResult repair = fsck("-y");
  EXPECT_TRUE(exits_with(1, repair));
  EXPECT_TRUE(mentions(repair.output, "/home/big: lost blocks: 1"));
  EXPECT_TRUE(exits_with(0, fsck("-n")));

  EXPECT_TRUE(exits_with(16, fsck("-ny")));
  write_whole_file(image, "no volume");
  EXPECT_TRUE(exits_with(8, fsck("-y")));
}

TEST_F(DamageCommands, OneBlockGivesEioAndTheLogScrubAndHealthSaySo) {
  save_with_damage_at(specimen.block("/home/big", 5).pointer.sector());
  mount();
  EXPECT_TRUE(succeeds(run_program({"lfsctl", "health", mount_point})));
  const ProcessResult reading = shell(R"sh(
    for block in {0..61}; do
      dd if=home/big of=/dev/null bs=4k skip=$block count=1 status=none || echo $block
    done)sh");
  EXPECT_EQ(reading.output, "5\n");
  EXPECT_TRUE(mentions(daemon().result().errors, "/home/big"));
  EXPECT_TRUE(exits_with(1, run_program({"lfsctl", "health", mount_point})));
  const ProcessResult scrub = run_program({"lfsctl", "scrub", mount_point});
  EXPECT_NE(scrub.status, 0);
  EXPECT_TRUE(mentions(scrub.output, "/home/big"));
  EXPECT_TRUE(succeeds(shell("rm home/big; lfsctl scrub $MNT; lfsctl health $MNT")));
}

TEST_F(DamageCommands, UnsyncedBlocksThatAreZeroedInPartSurviveAKillOverSoundOrDamagedOnes) {
  save_with_damage_at(specimen.block("/home/big", 5).pointer.sector());
  mount("commit=600");
  ASSERT_TRUE(succeeds(shell(R"sh(
    head -c 8k /dev/urandom | dd of=home/big bs=4k seek=4 conv=notrunc iflag=fullblock
    truncate --size 21000 home/big)sh")));
  {
    // fallocate(1) would sync the file.
    const FileDescriptor file = FileDescriptor::open(mount_point + "/home/big", O_WRONLY);
    ASSERT_EQ(fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 17000, 100), 0);
  }
  ASSERT_TRUE(succeeds(shell("cp home/big $SCRATCH/expected; touch other; sync other")));
  crash();
  mount();
  EXPECT_TRUE(succeeds(shell("cmp home/big $SCRATCH/expected")));
}

TEST_F(DamageCommands, AnUnknownVersionOrFeatureIsRefusedByName) {
  const auto expect_all_to_refuse = [&](std::string_view cause) {
    expect_refusal({"mount.lfs", image, mount_point, "-o", "ro"}, cause);
    expect_refusal({"fsck.lfs", "-y", image}, cause);
    expect_refusal({"lfsctl", "stat", image}, cause);
  };
  save_with_superblock([](Superblock& super) { super.version = 2; });
  expect_all_to_refuse("format version 2");
  save_with_superblock([](Superblock& super) { super.incompatible_features = 0x4000'0000; });
  expect_all_to_refuse("incompatible feature 0x40000000");

  save_with_superblock([](Superblock& super) { super.read_only_features = 0x80; });
  expect_refusal({"mount.lfs", image, mount_point}, "feature 0x80");
  mount("ro");
  unmount();
  save_with_superblock([](Superblock& super) { super.compatible_features = 0x80; });
  mount();
}

TEST_F(DamageCommands, AMountedVolumeIsNotMountedFormattedOrRepairedUnderAnyName) {
  REQUIRE(loop_access());
  save(specimen.image);
  mount();
  const LoopDevice loop(image);
  ASSERT_TRUE(succeeds(shell("ln -s $IMAGE $SCRATCH/link")));
  // Each waits a while for the volume to come free, so they run side by side. A mount in the
  // foreground needs a daemon of its own; any other would be a bind.
  std::deque<Process> attempts;
  for (const std::string& name : {image, scratch / "link", loop.path()}) {
    attempts.emplace_back(
        Words{"mount.lfs", name, scratch.make_folder("second"), "-o", "foreground"});
    attempts.emplace_back(Words{"mklfs", "-f", name});
    attempts.emplace_back(Words{"fsck.lfs", "-y", name});
  }
  for (Process& attempt : attempts) {
    const ProcessResult result = attempt.wait(std::chrono::minutes(1));
    EXPECT_NE(result.status, 0);
    EXPECT_TRUE(mentions(result.errors, "in use"));
  }
  unmount();
  EXPECT_TRUE(fsck_is_clean());
}

// A sparse image on a host file system that is smaller than it.
class FullHost : public MountFixture {
 protected:
  void TearDown() override {
    MountFixture::TearDown();
    run_program({"umount", "-l", host});
  }

  const std::string host = scratch.make_folder("host");
};

TEST_F(FullHost, TheVolumeTurnsReadOnlyAndKeepsWhatWasSynced) {
  REQUIRE(loop_access());
  ASSERT_TRUE(succeeds(run_program({"mount", "-t", "tmpfs", "-o", "size=12M", "tmpfs", host})));
  device = image = host + "/image";
  format("64M");
  mount();
  ASSERT_TRUE(succeeds(shell(R"sh(
    head -c 1M /dev/urandom >$SCRATCH/data
    for ((count = 0; count < 20; ++count)); do
      dd if=$SCRATCH/data of=$count bs=1M conv=fsync || break
      echo $count >>$SCRATCH/synced
    done
    ((count > 2 && count < 20)))sh")));
  EXPECT_TRUE(mentions(daemon().result().errors, "No space left"));
  EXPECT_TRUE(mentions(shell("touch more").errors, "Read-only"));
  EXPECT_TRUE(mentions(shell("sync 0").errors, "Input/output error"));
  EXPECT_TRUE(exits_with(1, run_program({"lfsctl", "health", mount_point})));
  const std::string compare = "for name in $(<$SCRATCH/synced); do cmp $name $SCRATCH/data; done";
  EXPECT_TRUE(succeeds(shell(compare)));
  crash();

  ASSERT_TRUE(succeeds(run_program({"mount", "-o", "remount,size=80M", host})));
  EXPECT_TRUE(fsck_is_clean());
  mount();
  EXPECT_TRUE(succeeds(shell(compare)));
}

}  // namespace
}  // namespace tracklfs::test
