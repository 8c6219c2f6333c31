// lfsctl send, receive and snapshot diff, through pipes and real mounts.
#include "lfsctl/fixture.hpp"

namespace tracklfs::test {
namespace {

// The fixture's mount is the backup. The source is an unmounted image with snapshots one and two.
class LfsctlStreams : public Lfsctl {
 protected:
  void SetUp() override {
    Lfsctl::SetUp();
    if (IsSkipped() || HasFatalFailure()) {
      return;
    }
    format("64M");
    mount();
    run("mkdir -p a/b && seq 200000 >a/b/file && echo old >gone && lfsctl snapshot create . one && "
        "echo more >>a/b/file && rm gone && echo new >added && lfsctl snapshot create . two");
    unmount();
    std::filesystem::rename(image, scratch / "source");
    format("96M");
    mount();
  }

  std::string run(const std::string& script) const {
    const ProcessResult result = shell(script);
    EXPECT_TRUE(exits_with(0, result)) << script;
    return result.output;
  }

  const std::string full = "lfsctl send $SCRATCH/source one | lfsctl receive $MNT";
  const std::string incremental =
      "lfsctl send $SCRATCH/source two --since one | lfsctl receive $MNT";
};

TEST_F(LfsctlStreams, TheKernelForgetsWhatItKnewOfTheOldFiles) {
  run("! ls a .snapshots 2>/dev/null && " + full);
  EXPECT_EQ(
      run("cat gone; tail -1 a/b/file; ls . .snapshots; ! ls added .snapshots/two 2>/dev/null"),
      "old\n200000\n.:\na\ngone\n\n.snapshots:\none\n");
  run(incremental);
  EXPECT_EQ(run("cat added .snapshots/one/gone; tail -qn1 a/b/file .snapshots/two/a/b/file; ls . "
                ".snapshots; test ! -e gone"),
            "new\nold\nmore\nmore\n.:\na\nadded\n\n.snapshots:\none\ntwo\n");
  EXPECT_EQ(run("lfsctl snapshot diff $MNT one two | LC_ALL=C sort"),
            "+ /added\n- /gone\nM /a/b/file\n");
  EXPECT_EQ(ask({"snapshot", "diff", mount_point, "one", "two"}).at("changes").size(), 3);
  run("lfsctl send $MNT two --since one >$MNT/stream && lfsctl send $SCRATCH/source two --since "
      "one | wc -c | grep -x $(wc -c <stream)");
  unmount();
  EXPECT_TRUE(fsck_is_clean());
}

TEST_F(LfsctlStreams, AFileInUseIsNamedAndKeepsItsContents) {
  run(full);
  const ProcessResult refused = shell("exec 3<gone; " + incremental + " || cat <&3");
  EXPECT_EQ(refused.output, "old\n");
  EXPECT_NE(refused.errors.find("/gone is in use"), std::string::npos) << refused.errors;
  run(incremental);
}

TEST_F(LfsctlStreams, BrokenPipesAreErrorsAndChangeNothing) {
  const ProcessResult cut =
      shell("lfsctl send $SCRATCH/source one | head -c 500000 | lfsctl receive $MNT");
  EXPECT_TRUE(exits_with(1, cut));
  EXPECT_NE(cut.errors.find("cut short"), std::string::npos) << cut.errors;
  EXPECT_NE(cut.errors.find("cannot write the stream"), std::string::npos) << cut.errors;
  EXPECT_TRUE(exits_with(1, shell("lfsctl send $SCRATCH/source one >/dev/full")));
  EXPECT_EQ(run("ls"), "");
  run(full);
}

}  // namespace
}  // namespace tracklfs::test
