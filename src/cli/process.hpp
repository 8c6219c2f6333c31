// Running other programs.
#pragma once

#include <optional>
#include <string>

#include "base/clock.hpp"
#include "base/file_descriptor.hpp"
#include "base/spawn.hpp"

namespace tracklfs::cli {

// Looks beside the running program, then on PATH, then in the system's sbin folders.
std::optional<std::string> find_program(const std::string& name);

struct ProcessResult {
  int status = 0;  // the exit code, or 128 plus the signal
  std::string output;
  std::string errors;
};

// A child in a process group of its own, so that Ctrl-C leaves it to us to stop it in good order.
// It is killed with its group if it is still running at the end.
class Process {
 public:
  explicit Process(const Words& words, const std::string& input = "");
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t id() const { return id_; }
  void signal(int number) const;
  // Waits for at most `timeout`, and says whether it has ended.
  bool ends_within(Duration timeout);
  // Throws on Ctrl-C, and ETIMEDOUT after `timeout`.
  ProcessResult wait(Duration timeout = Duration::max());
  // What it has written so far. The status is -1 until it is known to have ended.
  ProcessResult result() const;

 private:
  std::string name_;
  FileDescriptor output_;
  FileDescriptor errors_;
  pid_t id_ = 0;
  FileDescriptor ending_;  // becomes readable when it ends
  std::optional<int> status_;
};

// Returns the program's output. If it fails, throws with what it said.
std::string run_checked(const Words& words, const std::string& input = "");

}  // namespace tracklfs::cli
