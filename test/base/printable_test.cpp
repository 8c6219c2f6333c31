#include "base/printable.hpp"

#include <gtest/gtest.h>

#include "base/log.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {
namespace {

TEST(Printable, KeepsTextAndEscapesWhateverCouldDriveATerminal) {
  EXPECT_EQ(printable("caf\u00e9 \u65e5\U0001F600 a\\b"), "caf\u00e9 \u65e5\U0001F600 a\\b");
  EXPECT_EQ(printable("a\nb\r\t\x1b[2J\x7f"), R"(a\x0ab\x0d\x09\x1b[2J\x7f)");
  EXPECT_EQ(printable("\xc2\x9b \x9b"), R"(\xc2\x9b \x9b)");
  EXPECT_EQ(printable("\xe2\x80\xa8"), R"(\xe2\x80\xa8)");
  EXPECT_EQ(printable("\xe2\n\xc0\x80\xe2\x82"), R"(\xe2\x0a\xc0\x80\xe2\x82)");
}

TEST(Log, ANameCannotForgeALine) {
  std::string logged;
  const LogSink earlier = set_log_sink([&](Severity, std::string_view line) { logged = line; });
  log(Severity::kError, "{}: damaged", "a\nall is well");
  set_log_sink(earlier);
  EXPECT_EQ(logged, R"(a\x0aall is well: damaged)");
}

}  // namespace
}  // namespace tracklfs::test
