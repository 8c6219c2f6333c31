#include "posix/posix_fixture.hpp"

namespace tracklfs::test {
namespace {

TEST_F(PosixTest, AnotherUsersChangeClearsSetuidAndSetgidButRootsDoesNot) {
  REQUIRE(root_rights());
  EXPECT_TRUE(passes(R"sh(
    for change in 'echo more >>file' ': >file' 'truncate -s 1 file' 'fallocate -l 1M file' \
        'dd if=/dev/zero of=file bs=4K count=1 oflag=direct conv=notrunc status=none'; do
      echo program >file
      chmod 6777 file
      bash -c "$change"
      same "$change: $(stat -c %a file)" "$change: 6777"
      as_nobody bash -c "$change"
      same "$change: $(stat -c %a file)" "$change: 777"
    done
    chmod 6755 file
    chown 1 file
    same $(stat -c %a file) 755)sh"));
  remount();
  EXPECT_EQ(status_of("file").st_mode, S_IFREG | 0755);
}

TEST_F(PosixTest, WritingThroughAnOlderDescriptorClearsSetuidButAStrangersChownDoesNot) {
  REQUIRE(root_rights());
  EXPECT_TRUE(passes(R"sh(
    echo program | tee source >file
    chmod 644 source
    for change in 'echo more' 'cat source'; do
      chmod 4755 file
      as_nobody chown '' file
      same $(stat -c %a file) 4755
      as_nobody bash -c "$change" 1<>file
      same "$change: $(stat -c %a file)" "$change: 755"
    done)sh"));
}

TEST_F(PosixTest, AChangeOfContentsOrOwnerDropsFileCapabilities) {
  REQUIRE(root_rights() + installed({"setcap"}));
  EXPECT_TRUE(passes(R"sh(
    for change in 'echo more >>file' 'truncate -s 1 file' 'chown 1 file'; do
      echo program >file
      setcap cap_net_raw+p file
      bash -c "$change"
      same "$change: $(getcap file)" "$change: "
    done)sh"));
}

TEST_F(PosixTest, ASetgidDirectoryHandsOnItsGroup) {
  REQUIRE(root_rights());
  EXPECT_TRUE(passes(R"sh(
    umask 027
    install -d -m 2777 -g 7 shared
    as_nobody bash -c 'cd shared; mkdir folder; touch file; ln -s file link; mkfifo pipe'
    same "$(stat -c %g:%a shared/{folder,file,link,pipe} | xargs)" '7:2750 7:640 7:777 7:640')sh"));
}

TEST_F(PosixTest, ADefaultAclIsInheritedAndOverridesTheUmask) {
  REQUIRE(installed({"setfacl"}));
  ASSERT_TRUE(passes(R"sh(
    mkdir shared
    setfacl -d -m u::rwx,u:65534:rwx,g::rx,o::rx shared
    umask 077
    mkdir shared/folder
    touch shared/folder/file private)sh"));
  remount();
  EXPECT_TRUE(passes(R"sh(
    same "$(stat -c %a shared/folder shared/folder/file private | xargs)" '775 664 600'
    same "$(getfacl -cnE shared/folder/file | xargs)" 'user::rw- user:65534:rwx group::r-x mask::rw- other::r--'
    same "$(getfacl -cd shared/folder)" "$(getfacl -cd shared)")sh"));
}

TEST_F(PosixTest, ModeAndAclStayInStepAndAreEnforced) {
  REQUIRE(root_rights() + installed({"setfacl", "getfattr"}));
  EXPECT_TRUE(passes(R"sh(
    install -m 600 /dev/null file
    refuses denied as_nobody cat file
    setfacl -m u:65534:r file
    same $(stat -c %a file) 640
    as_nobody cat file
    chmod 600 file
    getfacl -c file | grep -qx 'mask::---'
    refuses denied as_nobody cat file
    setfacl --set u::rwx,g::r,o::- file
    same "$(stat -c %a file) $(getfattr -m - file)" '740 ')sh"));
}

TEST_F(PosixTest, AnOwnerOutsideTheGroupLosesSetgidWithANewAcl) {
  REQUIRE(root_rights() + installed({"setfacl"}));
  EXPECT_TRUE(passes(R"sh(
    install -m 2755 -o 65534 -g 7 /dev/null file
    setfacl -m u:1:rx file
    same $(stat -c %a file) 2755
    as_nobody setfacl -m u:2:rx file
    same $(stat -c %a file) 755)sh"));
}

TEST_F(PosixTest, OnlyRootSeesTrustedAttributes) {
  REQUIRE(root_rights() + installed({"setfattr"}));
  EXPECT_TRUE(passes(R"sh(
    install -m 644 /dev/null file
    for space in user trusted security; do setfattr -n $space.a -v 1 file; done
    same "$(getfattr -m - file | grep -v '#' | xargs)" 'security.a trusted.a user.a'
    same "$(as_nobody getfattr -m - file | grep -v '#' | xargs)" 'security.a user.a')sh"));
}

}  // namespace
}  // namespace tracklfs::test
