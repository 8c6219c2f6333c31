#include "support/machine.hpp"

#include <unistd.h>

#include <array>
#include <filesystem>

#include "base/error.hpp"
#include "base/random.hpp"
#include "support/isolation.hpp"

namespace tracklfs::test {

bool under_ci() {
  return getenv("CI") != nullptr;
}

std::string fuse_access() {
  own_mount_namespace();  // where that is allowed
  if (!FileDescriptor::try_open("/dev/fuse", O_RDWR)) {
    return "cannot mount: /dev/fuse: " + error_text(errno);
  }
  return geteuid() == 0 ? "" : installed({"fusermount3"});
}

std::string loop_access() {
  own_mount_namespace();
  const bool usable = geteuid() == 0 && FileDescriptor::try_open("/dev/loop-control", O_RDWR);
  return usable ? "" : "loop devices need root and /dev/loop-control";
}

std::string installed(const Words& programs) {
  for (const std::string& program : programs) {
    if (!find_program(program)) {
      return program + " is not installed";
    }
  }
  return "";
}

ProcessResult run_program(const Words& words, const std::string& input) {
  return Process(words, input).wait(std::chrono::minutes(5));
}

ProcessResult run_shell(const std::string& script) {
  const std::string commands = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  return run_program({"bash", "-euo", "pipefail", "-c",
                      "PATH=$1:$PATH:/usr/sbin:/sbin; shift\n" + script, "bash", commands});
}

testing::AssertionResult exits_with(int expected, const ProcessResult& result) {
  return testing::AssertionResult(result.status == expected) << "status " << result.status << "\n"
                                                             << result.output << result.errors;
}

testing::AssertionResult succeeds(const ProcessResult& result) {
  return exits_with(0, result);
}

std::string read_whole_file(const std::string& path) {
  const FileDescriptor file = FileDescriptor::open(path, O_RDONLY);
  std::string contents;
  std::array<char, 65536> piece{};
  while (const ssize_t count = read(file.get(), piece.data(), piece.size())) {
    if (count < 0) {
      fail_errno("{}: cannot read", path);
    }
    contents.append(piece.data(), count);
  }
  return contents;
}

void write_whole_file(const std::string& path, const std::string& contents) {
  const FileDescriptor file = FileDescriptor::open(path, O_WRONLY | O_CREAT | O_TRUNC);
  for (std::string_view left = contents; !left.empty();) {
    const ssize_t count = write(file.get(), left.data(), left.size());
    if (count < 0) {
      fail_errno("{}: cannot write", path);
    }
    left.remove_prefix(count);
  }
}

std::string seeded_text(uint64_t seed, size_t size) {
  std::string text(size, '\0');
  Random(seed).fill(std::as_writable_bytes(std::span(text)));
  return text;
}

}  // namespace tracklfs::test
