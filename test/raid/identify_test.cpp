#include "raid/array_rig.hpp"
#include "support/mount_fixture.hpp"

namespace tracklfs::test {
namespace {

class MemberIdentity : public MountFixture {
 protected:
  static constexpr const char* kUuid = "0b5e6c1a-7c1f-4a52-9d0e-3f6a1c2b8e47";

  void SetUp() override {
    ASSERT_TRUE(
        succeeds(shell(fmt::format("mklfs --size 16M --raid5 -L 'my pool' -U {} a,b,c", kUuid))));
  }

  std::string properties_of(const std::string& drive) const {
    return shell("mount.lfs --identify " + drive).output;
  }
};

TEST_F(MemberIdentity, EachMemberNamesItsVolumeAndItsPlace) {
  size_t place = 0;
  for (const char* member : {"a", "b", "c"}) {
    const std::string properties = properties_of(member);
    EXPECT_HOLDS(properties, "ID_FS_TYPE=lfs_member\nID_FS_USAGE=raid\n");
    EXPECT_HOLDS(properties, fmt::format("ID_FS_UUID_ENC={}\n", kUuid));
    EXPECT_HOLDS(properties, "ID_FS_LABEL_ENC=my\\x20pool\n");
    EXPECT_HOLDS(properties, fmt::format("TRACKLFS_MEMBER={}\nTRACKLFS_MEMBERS=3\n", ++place));
  }
}

TEST_F(MemberIdentity, AMemberWithoutItsSuperblockIsStillNoSpareDisk) {
  ASSERT_TRUE(succeeds(shell("truncate -s 1M a; truncate -s 16M spare")));
  EXPECT_HOLDS(properties_of("a"), fmt::format("ID_FS_UUID={}\n", kUuid));
  EXPECT_EQ(properties_of("spare"), "");
}

}  // namespace
}  // namespace tracklfs::test
