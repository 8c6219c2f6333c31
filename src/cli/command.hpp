// What every command shares: parsing, --help, --version, and turning errors into exit codes.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/arguments.hpp"

namespace tracklfs::cli {

struct Option {
  std::string names;  // "size", "force,f" or "n"
  std::string value;  // "SIZE"; empty for a flag
  std::string help;
};

// It has either `run` or `subcommands`.
struct Command {
  std::string name;
  std::string purpose;                // one line
  std::vector<std::string> operands;  // each like "DEVICE", "[DIR]", "FILE..." or "[FILE...]"
  std::vector<Option> options;
  std::function<int(const Arguments&)> run;  // returns the exit code
  std::vector<Command> subcommands;
  std::string details;  // ends the help
};

struct ExitCodes {
  int failure = 1;
  int usage = 2;
  int interrupted = 130;  // after Ctrl-C, when the command throws
};

// The whole of a main(). It prints what `run` throws, and fails if stdout could not be written.
int run_command(const Command& command, int argc, const char* const* argv,
                const ExitCodes& codes = {});

}  // namespace tracklfs::cli
