#include "cli/process.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <sstream>

#include "base/error.hpp"
#include "base/quantity.hpp"
#include "cli/interrupt.hpp"

namespace tracklfs::cli {
namespace {

// Unlike a pipe, it never fills, and nobody waits for a daemon to close it.
FileDescriptor memory_file(const std::string& contents = "") {
  FileDescriptor file(memfd_create("stream", MFD_CLOEXEC));
  if (!file || pwrite(file.get(), contents.data(), contents.size(), 0) != std::ssize(contents) ||
      fcntl(file.get(), F_SETFL, O_APPEND) != 0) {
    fail_errno("cannot make a file in memory");
  }
  return file;
}

std::string memory_file_contents(const FileDescriptor& file) {
  std::string text;
  std::array<char, 16384> piece{};
  for (ssize_t count = 0;
       (count = pread(file.get(), piece.data(), piece.size(), std::ssize(text))) > 0;) {
    text.append(piece.data(), count);
  }
  return text;
}

pid_t find_and_spawn(const Words& words, const SpawnOptions& options) {
  const std::optional<std::string> program = find_program(words.front());
  if (!program) {
    fail(ENOENT, "{}: not found; install it or put it on PATH", words.front());
  }
  const std::optional<pid_t> id = try_spawn(*program, words, options);
  if (!id) {
    fail_errno("{}: cannot run", *program);
  }
  return *id;
}

}  // namespace

std::optional<std::string> find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    return name;
  }
  std::error_code unknown;
  const std::string own = std::filesystem::read_symlink("/proc/self/exe", unknown).parent_path();
  Words folders = {own, own + "/../sbin", own + "/../bin"};
  const char* variable = getenv("PATH");
  std::istringstream path(fmt::format("{}:/usr/sbin:/sbin", variable != nullptr ? variable : ""));
  for (std::string folder; std::getline(path, folder, ':');) {
    folders.push_back(folder);
  }
  for (const std::filesystem::path folder : folders) {
    std::filesystem::path file = folder / name;
    if (!folder.empty() && is_regular_file(file, unknown) && access(file.c_str(), X_OK) == 0) {
      return file;
    }
  }
  return std::nullopt;
}

Process::Process(const Words& words, const std::string& input)
    : name_(words.front()),
      output_(memory_file()),
      errors_(memory_file()),
      id_(find_and_spawn(words, {.input = memory_file(input).get(),
                                 .output = output_.get(),
                                 .errors = errors_.get(),
                                 .own_process_group = true})),
      ending_(static_cast<int>(syscall(SYS_pidfd_open, id_, 0))) {}

Process::~Process() {
  if (!status_) {
    kill(-id_, SIGKILL);
    ends_within(std::chrono::seconds(10));
  }
}

void Process::signal(int number) const {
  if (!status_) {
    kill(id_, number);
  }
}

bool Process::ends_within(Duration timeout) {
  constexpr int kPollMilliseconds = 10;
  const TimePoint start = system_clock().now();
  while (!status_) {
    int status = 0;
    if (waitpid(id_, &status, WNOHANG) == id_) {
      status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    } else if (system_clock().now() - start >= timeout) {
      return false;
    } else {
      pollfd ending{ending_.get(), POLLIN, 0};
      poll(&ending, 1, kPollMilliseconds);
    }
  }
  return true;
}

ProcessResult Process::wait(Duration timeout) {
  const TimePoint start = system_clock().now();
  while (!ends_within(std::chrono::milliseconds(100))) {
    fail_if_interrupted();
    if (system_clock().now() - start >= timeout) {
      fail(ETIMEDOUT, "{}: still running after {}\n{}", name_, format_duration(timeout),
           result().errors);
    }
  }
  return result();
}

ProcessResult Process::result() const {
  return {status_.value_or(-1), memory_file_contents(output_), memory_file_contents(errors_)};
}

std::string run_checked(const Words& words, const std::string& input) {
  ProcessResult result = Process(words, input).wait();
  if (result.status != 0) {
    const std::string& said = result.errors.empty() ? result.output : result.errors;
    fail(EIO, "'{}' failed with status {}: {}", fmt::join(words, " "), result.status,
         said.substr(0, said.find_last_not_of('\n') + 1));
  }
  return std::move(result.output);
}

}  // namespace tracklfs::cli
