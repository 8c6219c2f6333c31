// chattr's flags, through a real mount.
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <cstring>

#include "posix/posix_fixture.hpp"

namespace tracklfs::test {
namespace {

using FlagsTest = PosixTest;

TEST_F(FlagsTest, ProtectedFilesAndDirectoriesRefuseEvenRoot) {
  REQUIRE(root_rights());
  ASSERT_TRUE(passes(R"sh(
    mkdir sealed growing
    for name in fixed log other sealed/file growing/file; do echo one >$name; done
    chattr +i fixed sealed
    chattr +a log growing
    sync .)sh"));
  // The first mount no longer sees opens, and the second does.
  for (int mounts = 0; mounts < 2; ++mounts) {
    EXPECT_TRUE(passes(R"sh(
      denied() { refuses 'not permitted' "$@"; }
      for name in fixed log; do
        denied dd if=other of=$name conv=notrunc
        denied dd if=other of=$name conv=notrunc oflag=direct
        denied cp other $name
        denied truncate -s 100 $name
        denied fallocate --punch-hole -l 2 $name
        denied rm $name
        denied mv $name moved
        denied mv other $name
        denied ln $name link
        denied chmod 600 $name
        denied chown 1 $name
        denied touch -d 2001-01-01 $name
        denied setfattr -n user.a -v b $name
      done
      denied bash -c 'echo two >>fixed'
      denied touch fixed
      denied fallocate -l 8K fixed
      denied chattr +d fixed
      echo two >>log
      touch log
      same "$(cat fixed; head -n 2 log)" $'one\none\ntwo'

      for name in sealed growing; do
        denied rm $name/file
        denied mv $name/file moved
        denied mv other $name/file
        echo two >>$name/file
      done
      denied mkdir sealed/new
      denied mv other sealed/new
      mktemp -p growing
      same "$(lsattr -ld fixed log | tr -s ' ')" $'fixed Immutable\nlog Append_Only'
      lfsctl health .)sh"));
    ASSERT_TRUE(passes("sync log"));
    crash_and_mount();
  }
  EXPECT_EQ(errno_of(::open(at("fixed").c_str(), O_WRONLY | O_APPEND)), EPERM);
  EXPECT_EQ(errno_of(::open(at("log").c_str(), O_RDWR)), EPERM);
  EXPECT_TRUE(passes("chattr -R -ia .; rm -r *"));
}

TEST_F(FlagsTest, OwnersSetTheHarmlessOnesWhichNewFilesInherit) {
  REQUIRE(root_rights());
  EXPECT_TRUE(passes(R"sh(
    mkdir own
    chown 65534 own
    refuses 'not permitted' as_nobody chattr +i own
    refuses 'not permitted' as_nobody chattr +d .
    refuses 'not supported' chattr +j own
    as_nobody chattr +dA own
    echo text >own/file
    same "$(lsattr -l own/file | tr -s ' ')" 'own/file No_Dump, No_Atime'
    touch -a -d @1000 own/file
    dd if=own/file iflag=direct
    lfsctl snapshot create . kept
    same $(stat --cached=never -c %X own/file) 1000
    lsattr -l .snapshots/kept/own/file | grep No_Dump
    refuses Read-only chattr -d .snapshots/kept/own/file)sh"));

  // The kernel checks no rights for the number that belongs to 32-bit programs.
  const int immutable = 0x10;
  EXPECT_EQ(errno_of(ioctl(create("file").get(), _IOW('f', 2, int), &immutable)), ENOTTY);
}

TEST_F(FlagsTest, AMappingKeepsWhatItStoredBeforeTheFlagAndNothingLater) {
  REQUIRE(root_rights());
  {
    const FileDescriptor file = create("file");
    ASSERT_EQ(ftruncate(file.get(), 6), 0);
    void* bytes = mmap(nullptr, 6, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
    ASSERT_NE(bytes, MAP_FAILED);
    std::memcpy(bytes, "before", 6);
    EXPECT_TRUE(passes("chattr +i file"));
    std::memcpy(bytes, "later!", 6);
    EXPECT_NE(msync(bytes, 6, MS_SYNC), 0);
    munmap(bytes, 6);
  }
  EXPECT_TRUE(passes("lfsctl health ."));
  remount();
  EXPECT_TRUE(passes("same $(<file) before"));
}

}  // namespace
}  // namespace tracklfs::test
