#include "lfsbench/postmark.hpp"

#include <nlohmann/json.hpp>

#include "base/units.hpp"
#include "cli/interrupt.hpp"
#include "cli/process.hpp"
#include "cli/scratch_folder.hpp"
#include "lfsbench/commands.hpp"
#include "lfsbench/timing.hpp"

namespace tracklfs::bench {
namespace {

PostmarkOptions postmark_options(const cli::Arguments& arguments) {
  constexpr uint64_t kMax = 100'000'000;
  PostmarkOptions options;
  options.files = arguments.number("files", 1, kMax).value_or(options.files);
  options.transactions = arguments.number("transactions", 1, kMax).value_or(options.transactions);
  options.directories = arguments.number("directories", 1, kMax).value_or(options.directories);
  options.smallest_bytes = arguments.size("min-size").value_or(options.smallest_bytes);
  options.largest_bytes = arguments.size("max-size").value_or(options.largest_bytes);
  if (options.smallest_bytes == 0 || options.smallest_bytes > options.largest_bytes ||
      options.largest_bytes > kGiB) {
    throw cli::UsageError(
        "file sizes must run from --min-size up to --max-size, within 1 byte to 1G");
  }
  return options;
}

int postmark_main(const cli::Arguments& arguments) {
  const PostmarkOptions options = postmark_options(arguments);
  cli::catch_interrupts();
  const double seconds = to_seconds(run_postmark(arguments.operand(0), options));
  const double per_second = ratio(options.transactions, seconds);
  if (arguments.has("json")) {
    const nlohmann::ordered_json json = {{"files", options.files},
                                         {"transactions", options.transactions},
                                         {"seconds", seconds},
                                         {"transactions_per_second", per_second}};
    fmt::print("{}\n", json.dump(2));
  } else {
    fmt::print("PostMark: {:.3f} s for {} files and {} transactions ({:.0f} a second)\n", seconds,
               options.files, options.transactions, per_second);
  }
  return 0;
}

}  // namespace

Duration run_postmark(const std::string& folder, const PostmarkOptions& options) {
  const std::optional<std::string> program = cli::find_program("postmark");
  if (!program) {
    fail(ENOENT, "postmark is not installed; on Debian: apt-get install postmark");
  }
  const cli::ScratchFolder scratch(folder);
  const std::string script = fmt::format(
      "set number {}\nset transactions {}\nset subdirectories {}\nset size {} {}\nrun\nquit\n",
      options.files, options.transactions, options.directories, options.smallest_bytes,
      options.largest_bytes);

  // PostMark's own `set location` takes neither spaces nor long paths.
  const Stopwatch stopwatch;
  const cli::ProcessResult result =
      cli::Process({"env", "-C", scratch.path(), *program}, script).wait();
  const Duration elapsed = stopwatch.elapsed();

  // It exits with 0 even after it has complained.
  if (result.status != 0 || !result.errors.empty()) {
    fail(EIO, "{}: postmark failed with status {}: {}", folder, result.status,
         result.errors.substr(0, result.errors.find('\n')));
  }
  return elapsed;
}

cli::Command postmark_command() {
  return {.name = "postmark",
          .purpose = "Runs PostMark on any file system, and times it precisely.",
          .operands = {"DIR"},
          .options = {{"files", "N", "files to start with (default 10000)"},
                      {"transactions", "N", "transactions (default 20000)"},
                      {"directories", "N", "directories (default 10)"},
                      {"min-size", "SIZE", "the smallest file (default 500)"},
                      {"max-size", "SIZE", "the largest file (default 10000)"},
                      {"json", "", "print JSON"}},
          .run = postmark_main};
}

}  // namespace tracklfs::bench
