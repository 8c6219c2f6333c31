#include "cli/command.hpp"

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>

#include <algorithm>
#include <cstdio>
#include <sstream>

#include "base/log.hpp"
#include "base/version.hpp"
#include "cli/interrupt.hpp"

namespace tracklfs::cli {
namespace {

namespace po = boost::program_options;

constexpr unsigned kHelpColumns = 100;

// The command that a line names, and the words left for it.
struct Invocation {
  const Command* command;
  std::string title;  // such as "lfsctl stat"
  std::vector<std::string> words;
};

std::string option_name(const Option& option) {
  return option.names.substr(0, option.names.find(','));
}

std::vector<Option> with_standard_options(std::vector<Option> options) {
  options.push_back({"help,h", "", "show this help"});
  options.push_back({"version", "", "show the version"});
  return options;
}

po::options_description describe_options(const std::vector<Option>& options) {
  po::options_description description("Options", kHelpColumns);
  for (const Option& option : options) {
    const std::string names = option.names.size() == 1 ? "," + option.names : option.names;
    if (option.value.empty()) {
      description.add_options()(names.c_str(), option.help.c_str());
    } else {
      description.add_options()(names.c_str(), po::value<std::string>()->value_name(option.value),
                                option.help.c_str());
    }
  }
  return description;
}

Arguments parse_words(const std::vector<Option>& options, const std::vector<std::string>& words) {
  constexpr int kStyle =
      po::command_line_style::unix_style ^ po::command_line_style::allow_guessing;
  const po::options_description description = describe_options(options);
  Arguments::Values values;
  for (const Option& option : options) {
    values[option_name(option)] = {};
  }
  std::vector<std::string> operands;
  try {
    const auto parsed = po::command_line_parser(words).options(description).style(kStyle).run();
    for (const po::option& given : parsed.options) {
      const std::string value = given.value.empty() ? "" : given.value.front();
      const std::string& key = given.string_key;
      if (key.empty()) {
        operands.push_back(value);
      } else {
        values[key.starts_with('-') ? key.substr(1) : key].push_back(value);
      }
    }
  } catch (const po::error& error) {
    throw UsageError(error.what());
  }
  return {std::move(values), std::move(operands)};
}

void check_operands(const std::vector<std::string>& wanted, const std::vector<std::string>& given) {
  if (given.size() < wanted.size() && !wanted[given.size()].starts_with('[')) {
    throw UsageError(fmt::format("{} is missing", wanted[given.size()]));
  }
  const bool repeats = !wanted.empty() && wanted.back().find("...") != std::string::npos;
  if (given.size() > wanted.size() && !repeats) {
    throw UsageError(fmt::format("unexpected argument '{}'", given[wanted.size()]));
  }
}

void print_help(const Invocation& invocation) {
  const Command& command = *invocation.command;
  fmt::print("Usage: {}{} [OPTIONS]", invocation.title, command.run ? "" : " COMMAND");
  for (const std::string& operand : command.operands) {
    fmt::print(" {}", operand);
  }
  fmt::print("\n{}\n\n", command.purpose);
  if (!command.subcommands.empty()) {
    fmt::print("Commands, each with its own --help:\n");
    for (const Command& subcommand : command.subcommands) {
      fmt::print("  {:<10} {}\n", subcommand.name, subcommand.purpose);
    }
    fmt::print("\n");
  }
  std::ostringstream options;
  options << describe_options(with_standard_options(command.options));
  fmt::print("{}", options.str());
  if (!command.details.empty()) {
    fmt::print("\n{}{}", command.details, command.details.ends_with('\n') ? "" : "\n");
  }
}

void descend_to_subcommand(Invocation& invocation) {
  while (!invocation.command->subcommands.empty() && !invocation.words.empty() &&
         !invocation.words.front().starts_with('-')) {
    const std::string name = invocation.words.front();
    const auto& choices = invocation.command->subcommands;
    const auto found = std::find_if(choices.begin(), choices.end(),
                                    [&](const Command& choice) { return choice.name == name; });
    if (found == choices.end()) {
      throw UsageError(fmt::format("unknown command '{}'", name));
    }
    invocation.command = &*found;
    invocation.title += " " + name;
    invocation.words.erase(invocation.words.begin());
  }
}

int dispatch(const std::string& program, Invocation& invocation) {
  descend_to_subcommand(invocation);
  const Command& command = *invocation.command;
  const Arguments arguments = parse_words(with_standard_options(command.options), invocation.words);
  if (arguments.has("help")) {
    print_help(invocation);
    return 0;
  }
  if (arguments.has("version")) {
    fmt::print("{} (trackLFS) {}\n", program, version());
    return 0;
  }
  if (!command.run) {
    throw UsageError("COMMAND is missing");
  }
  check_operands(command.operands, arguments.operands());
  return command.run(arguments);
}

}  // namespace

int run_command(const Command& command, int argc, const char* const* argv, const ExitCodes& codes) {
  Invocation invocation{&command, command.name, {argv + std::min(argc, 1), argv + argc}};
  try {
    const int code = dispatch(command.name, invocation);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      fail_errno("cannot write the output");
    }
    return code;
  } catch (const UsageError& error) {
    log_message(Severity::kError, error.what());
    std::fputs(fmt::format("Try '{} --help'.\n", invocation.title).c_str(), stderr);
    return codes.usage;
  } catch (const std::bad_alloc&) {
    log_message(Severity::kError, "out of memory; allow it more, or give it less to work on");
    return codes.failure;
  } catch (const std::exception& error) {
    log_message(Severity::kError, error.what());
    return interrupted() ? codes.interrupted : codes.failure;
  }
}

}  // namespace tracklfs::cli
