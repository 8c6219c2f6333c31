// What tests need of the machine that they run on.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <string>

#include "cli/process.hpp"
#include "support/layers.hpp"

// Leaves the test unless `missing` is empty: it is skipped, or under CI it fails.
#define REQUIRE(missing)                                     \
  if (const std::string reason = missing; !reason.empty()) { \
    if (::tracklfs::test::under_ci()) {                      \
      FAIL() << reason;                                      \
    }                                                        \
    GTEST_SKIP() << reason;                                  \
  }                                                          \
  static_assert(true)

namespace tracklfs::test {

bool under_ci();

// For REQUIRE: each says what is missing, or is empty. The first two also give the process its
// own_mount_namespace(), so call them before starting a thread.
std::string fuse_access();
std::string loop_access();
std::string installed(const Words& programs);

// These find the project's commands first, and throw after five minutes.
ProcessResult run_program(const Words& words, const std::string& input = "");
ProcessResult run_shell(const std::string& script);  // bash, which stops at the first failure
// Shows what the program said if the status is not `expected`.
testing::AssertionResult exits_with(int expected, const ProcessResult& result);
testing::AssertionResult succeeds(const ProcessResult& result);

std::string read_whole_file(const std::string& path);
void write_whole_file(const std::string& path, const std::string& contents);
std::string seeded_text(uint64_t seed, size_t size);

}  // namespace tracklfs::test
