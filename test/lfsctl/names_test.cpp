// Awkward paths and labels, through every command.
#include "lfsctl/fixture.hpp"

namespace tracklfs::test {
namespace {

TEST_F(Lfsctl, PathsWithCommasWorkInEveryCommand) {
  mount_point = scratch.make_folder("m,n,t");
  ASSERT_TRUE(succeeds(shell(R"sh(
    mkdir d,i,r
    echo 'base = atlas10k2' >own,model
    echo '0 write file 0 4096' >a,trace
    mklfs --size 32M one,two
    mklfs --size 32M 'x\,y\,z'
    mklfs --size 32M d,i,r/image
    for image in one,two x,y,z d,i,r/image sim:own,model:x,y,z; do
      fsck.lfs -n $image
      lfsctl stat $image
    done
    lfsdisk models own,model
    lfsdisk probe one,two -o a,profile
    lfsbench replay a,trace --drive own,model --size 32M)sh")));
  device = scratch / "x,y,z";
  mount();
  EXPECT_EQ(ask({"stat", device}).at("mounted"), true);
  EXPECT_EQ(ask({"umount", mount_point}).at("closed"), true);
}

TEST_F(Lfsctl, MembersWithCommasAreFormattedMountedAndRebuilt) {
  ASSERT_TRUE(succeeds(shell(R"sh(
    mkdir d,r
    mklfs --size 16M --raid5 'a\,1,d,r/b,c\,2\,3'
    fsck.lfs -n a,1,d,r/b,c,2,3
    truncate -s 16M new,disk
    printf 'base = atlas10k2\nseek_table = seeks,csv\n' >own,model
    printf 'cylinders,ms\n1,1\n100,2\n' >seeks,csv)sh")));
  device = scratch / "c,2,3" + "," + scratch / "d,r/b";
  mount("degraded");
  write_whole_file(at("file"), "text");
  const std::string onto = "sim:" + scratch / "own,model" + "+nocache:" + scratch / "new,disk";
  EXPECT_EQ(ask({"rebuild", mount_point, "--onto", onto}).at("device"), onto);
  EXPECT_EQ(ask({"stat", mount_point}).at("members")[0].at("device"), onto);
  unmount();
  EXPECT_TRUE(succeeds(shell("fsck.lfs -n new,disk,d,r/b,c,2,3")));
}

TEST_F(Lfsctl, NoCommandPassesAPathOrLabelToTheTerminalRaw) {
  const ProcessResult result = shell(R"sh(
    name=$'a\e[2J\nforged\xc2\x9b'
    mklfs --size 32M -L "$name" "$name"
    fsck.lfs -n "$name"
    fsck.lfs -a "$name"
    lfsctl stat "$name"
    lfsctl dump "$name"
    lfsdisk probe "$name"
    printf 'base = x300\ndescription = \e[2J\n' >"$name.model"
    lfsdisk models "$name.model"
    mklfs "$name" || mount.lfs "$name" "$name" || lfsbench replay "$name" || lfsctl "$name" || true
  )sh");
  EXPECT_TRUE(succeeds(result));
  for (const char* raw : {"\x1b", "\nforged", "\xc2\x9b"}) {
    EXPECT_EQ((result.output + result.errors).find(raw), std::string::npos)
        << result.output << result.errors;
  }
}

TEST_F(Lfsctl, AnEndlessModelOrTableIsRefusedAtAStatedSize) {
  EXPECT_TRUE(succeeds(shell(R"sh(
    said=$(lfsdisk models <(yes 'seek = 1 1') 2>&1) || grep 'up to 4' <<<"$said"
    printf 'base = x300\nseek_table = /dev/stdin\n' >model
    said+=$(lfsdisk models model < <(yes 1,1) 2>&1) || grep 'up to 64' <<<"$said"
    [[ $said == *'too large'*'too large'* ]])sh")));
}

}  // namespace
}  // namespace tracklfs::test
