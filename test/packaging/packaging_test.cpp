#include <fcntl.h>
#include <sys/file.h>
#include <filesystem>
#include <set>
#include <sstream>

#include "base/error.hpp"
#include "base/file_descriptor.hpp"
#include "cli/scratch_folder.hpp"
#include "support/machine.hpp"

namespace tracklfs::test {
namespace {

using Names = std::set<std::string>;

const Words kCommands{"mklfs", "mount.lfs", "fsck.lfs", "lfsctl", "lfsdisk", "lfsbench"};

Names words_from(const std::string& script) {
  std::istringstream output(run_shell(script).output);
  return {std::istream_iterator<std::string>(output), {}};
}

Names subcommands_in_help(const std::string& command) {
  return words_from(command + R"( --help | sed -n '/^Commands/,/^$/s/^  \([a-z-]*\) .*/\1/p')");
}

// Keeps the options among the words of its input.
constexpr const char* kOnlyOptions = R"( | tr -cs 'a-zA-Z0-9-' '\n' | grep -E '^--?[a-zA-Z]')";

Names options_in_help(const std::string& command) {
  Names options =
      words_from(command + R"( --help | grep -oE '^  -[^ ]*( \[ [^ ]*)?')" + kOnlyOptions);
  for (const std::string& subcommand : subcommands_in_help(command)) {
    options.merge(options_in_help(fmt::format("{} {}", command, subcommand)));
  }
  return options;
}

std::string page_text(const std::string& command) {
  return fmt::format(R"(sed 's/\\f[BIRP]//g; s/\\-/-/g' man/{}.[1-8])", command);
}

TEST(Manual, EveryCommandsHelpAndPageAgree) {
  for (const std::string& command : kCommands) {
    SCOPED_TRACE(command);
    const Names offered = options_in_help(command);
    const Names mentioned = words_from(page_text(command) + R"( | tr -cs 'a-zA-Z0-9-' '\n')");
    EXPECT_TRUE(offered.contains("--version"));
    for (const std::string& option : offered) {
      EXPECT_TRUE(option == "-h" || mentioned.contains(option)) << "the page lacks " << option;
    }
    for (const std::string& subcommand : subcommands_in_help(command)) {
      EXPECT_TRUE(mentioned.contains(subcommand)) << "the page lacks " << subcommand;
    }
    for (const std::string& option :
         words_from(page_text(command) + R"( | sed -n '/^\.T[PQ]/{n;p}')" + kOnlyOptions)) {
      EXPECT_TRUE(offered.contains(option)) << "the help lacks " << option;
    }
  }
}

TEST(Completion, OffersSubcommandsAndTheirOptions) {
  const auto complete = [](const std::string& line) {
    return words_from(fmt::format(
        R"(source packaging/completion.bash; COMP_WORDS=({}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
                                     _tracklfs ${{COMP_WORDS[0]}}; echo "${{COMPREPLY[@]}}")",
        line));
  };
  EXPECT_EQ(complete("lfsctl seg"), Names{"segments"});
  EXPECT_EQ(complete("lfsctl stat --j"), (Names{"--journal-device", "--json"}));
  EXPECT_EQ(complete("lfsctl journal d"), Names{"drop"});
  EXPECT_EQ(complete("lfsctl journal drop --f"), Names{"--force"});
  EXPECT_EQ(complete("lfsctl snapshot d"), (Names{"delete", "diff"}));
  EXPECT_EQ(complete("mount.lfs --ve"), (Names{"--verbose", "--version"}));
}

// An install writes its manifest and units to the build folder, so only one may run at a time.
class Install : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(flock(build_folder_.get(), LOCK_EX), 0); }

 private:
  const FileDescriptor build_folder_ = FileDescriptor::open(TRACKLFS_BUILD_FOLDER, O_RDONLY);
};

TEST_F(Install, PutsEveryCommandWithItsPageAndCompletionInThePrefix) {
  const ScratchFolder prefix;
  const ProcessResult install =
      run_program({"cmake", "--install", TRACKLFS_BUILD_FOLDER, "--prefix", prefix.path()});
  ASSERT_TRUE(succeeds(install));
  for (const std::string& path :
       words_from("cat '" TRACKLFS_BUILD_FOLDER "/install_manifest.txt'")) {
    EXPECT_TRUE(path.starts_with(prefix.path()) && std::filesystem::exists(path)) << path;
  }
  Words commands = kCommands;
  commands.emplace_back("mkfs.lfs");
  for (const std::string& command : commands) {
    EXPECT_TRUE(
        succeeds(run_shell(fmt::format("cd {0}; PATH=bin:sbin {1} --version; ls "
                                       "share/man/man?/{1}.? share/bash-completion/completions/{1}",
                                       prefix.path(), command))));
  }
  EXPECT_NE(read_whole_file(prefix / "lib/udev/rules.d/61-tracklfs.rules")
                .find(prefix / "sbin/mount.lfs"),
            std::string::npos);
  for (const char* job : {"health", "scrub", "snapshot"}) {
    EXPECT_NE(read_whole_file(prefix / fmt::format("lib/systemd/system/tracklfs-{}@.service", job))
                  .find("ExecStart=" + prefix / "bin/lfsctl"),
              std::string::npos);
  }
}

TEST_F(Install, UnderUsrLocalTheHelpersAreLinkedWhereMountLooks) {
  const ScratchFolder root;
  EXPECT_TRUE(succeeds(run_shell("export DESTDIR=" + root.path() + R"sh(
    cmake --install ')sh" TRACKLFS_BUILD_FOLDER R"sh(' --prefix /usr/local
    cd $DESTDIR
    for name in mount.lfs mount.fuse.lfs mount.fuseblk.lfs fsck.lfs; do
      test -x .$(readlink .$(realpath /sbin)/$name)
    done
    for program in $(sed -n 's/^ExecStart=\([^ ]*tracklfs[^ ]*\|[^ ]*lfsctl\).*/\1/p' usr/local/lib/systemd/system/*); do
      test -x .$program
    done)sh")));
}

}  // namespace
}  // namespace tracklfs::test
