#include "cli/command.hpp"

#include <gtest/gtest.h>

#include <csignal>

#include "base/log.hpp"
#include "base/units.hpp"
#include "cli/interrupt.hpp"
#include "cli/progress_bar.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {
namespace {

class CommandLine : public testing::Test {
 protected:
  CommandLine() {
    set_log_sink([this](Severity, std::string_view message) { messages += message; });
  }
  ~CommandLine() override { set_log_sink({}); }

  int run(std::vector<const char*> words) {
    const Command make{.name = "make",
                       .purpose = "Makes one.",
                       .operands = {"DEVICE", "[DIR]"},
                       .options = {{"size", "SIZE", "how large"},
                                   {"count", "N", "how many"},
                                   {"force,f", "", "even so"},
                                   {"o", "LIST", "options"},
                                   {"n", "", "pretend"}},
                       .run = [this](const Arguments& arguments) {
                         given = arguments;
                         arguments.size("size");
                         arguments.number("count", 1, 9);
                         return body();
                       }};
    words.insert(words.begin(), "tool");
    messages.clear();
    return run_command({.name = "tool", .subcommands = {make}}, static_cast<int>(words.size()),
                       words.data(), {.failure = 8, .usage = 16, .interrupted = 32});
  }

  std::function<int()> body = [] { return 0; };
  std::optional<Arguments> given;
  std::string messages;
};

TEST_F(CommandLine, MixesOptionsAndOperands) {
  ASSERT_EQ(run({"make", "-fn", "disk", "--size=4 GB", "-o", "a,b", "-oc", "--", "-dir"}), 0);
  EXPECT_EQ(given->operands(), (std::vector<std::string>{"disk", "-dir"}));
  EXPECT_TRUE(given->has("force"));
  EXPECT_TRUE(given->has("n"));
  EXPECT_FALSE(given->has("count"));
  EXPECT_EQ(given->size("size"), 4 * kGiB);
  EXPECT_EQ(given->list("o"), (std::vector<std::string>{"a", "b", "c"}));
}

TEST_F(CommandLine, NamesWhatIsWrong) {
  const std::vector<std::pair<std::vector<const char*>, std::string>> cases = {
      {{}, "COMMAND is missing"},
      {{"mak"}, "'mak'"},
      {{"make"}, "DEVICE is missing"},
      {{"make", "a", "b", "c"}, "'c'"},
      {{"make", "a", "--forc"}, "--forc"},
      {{"make", "a", "--size"}, "--size"},
      {{"make", "a", "--size", "big"}, "--size"},
      {{"make", "a", "--count", "10"}, "from 1 to 9"},
      {{"make", "a", "--count", "-1"}, "--count"}};
  for (const auto& [words, complaint] : cases) {
    EXPECT_EQ(run(words), 16) << complaint;
    EXPECT_NE(messages.find(complaint), std::string::npos) << messages;
  }
}

TEST_F(CommandLine, HelpNeedsNoOperands) {
  testing::internal::CaptureStdout();
  EXPECT_EQ(run({"make", "--help"}), 0);
  const std::string help = testing::internal::GetCapturedStdout();
  EXPECT_TRUE(help.starts_with("Usage: tool make [OPTIONS] DEVICE [DIR]")) << help;
  EXPECT_NE(help.find("--size SIZE"), std::string::npos) << help;
}

TEST_F(CommandLine, TurnsAnErrorIntoAMessageAndACode) {
  body = []() -> int { fail(EIO, "disk: broken"); };
  EXPECT_EQ(run({"make", "disk"}), 8);
  EXPECT_EQ(messages, "disk: broken");
}

TEST_F(CommandLine, StopsLongWorkOnInterrupt) {
  body = [] {
    ProgressBar bar("work");
    std::raise(SIGINT);
    if (!bar.update(1, 2)) {
      fail_if_interrupted();
    }
    return 0;
  };
  EXPECT_EXIT(_exit(run({"make", "disk"})), testing::ExitedWithCode(32), "");
}

}  // namespace
}  // namespace tracklfs::test
