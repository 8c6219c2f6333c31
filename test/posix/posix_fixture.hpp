#pragma once

#include <sys/stat.h>

#include "base/error.hpp"
#include "support/mount_fixture.hpp"

namespace tracklfs::test {

// The errno of a system call that returned `result`, or 0 if it succeeded.
inline int errno_of(long result) {
  return result < 0 ? errno : 0;
}

// For REQUIRE.
inline std::string root_rights() {
  return geteuid() == 0 ? "" : "it needs root";
}

class PosixFixture : public MountFixture {
 protected:
  // shell(), with a few more words: `same GOT WANTED`, `refuses PATTERN COMMAND...` and
  // `as_nobody COMMAND...`.
  testing::AssertionResult passes(const std::string& script) const {
    return succeeds(shell(R"sh(
      export LC_ALL=C
      same() { [[ $1 == "$2" ]] || { echo "line ${BASH_LINENO[0]}: got '$1', wanted '$2'" >&2; exit 1; }; }
      refuses() {
        local said
        if said=$("${@:2}" 2>&1) || [[ $said != *$1* ]]; then
          echo "'${*:2}' should fail with '$1', and said '$said'" >&2
          exit 1
        fi
      }
      as_nobody() { setpriv --reuid 65534 --regid 65534 --clear-groups "$@"; }
      )sh" + script));
  }

  FileDescriptor create(const std::string& name, int flags = 0) const {
    return FileDescriptor::open(at(name), O_CREAT | O_RDWR | flags);
  }

  struct stat status_of(const std::string& name) const {
    struct stat status{};
    if (lstat(at(name).c_str(), &status) != 0) {
      fail_errno("{}", name);
    }
    return status;
  }

  void crash_and_mount() {
    crash();
    mount();
  }
};

// A mounted volume, which must pass fsck at the end.
class PosixTest : public PosixFixture {
 protected:
  void SetUp() override {
    PosixFixture::SetUp();
    if (!IsSkipped() && !HasFailure()) {
      format();
      mount();
    }
  }

  void TearDown() override {
    PosixFixture::TearDown();
    if (!IsSkipped() && !HasFailure()) {
      EXPECT_TRUE(fsck_is_clean());
    }
  }
};

}  // namespace tracklfs::test
