// The one error convention: whatever can go wrong throws Error; a bug stops the process.
#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <source_location>
#include <stdexcept>
#include <string>
#include <utility>

namespace tracklfs {

// A failure with an errno value for programs and a message for people.
class Error : public std::runtime_error {
 public:
  Error(int code, const std::string& message) : std::runtime_error(message), code_(code) {}
  int code() const { return code_; }

 private:
  int code_;
};

// The system's text for an errno value.
std::string error_text(int code);

// Throws an Error whose message is the system's text for `code`.
[[noreturn]] void fail(int code);

template <typename... Args>
[[noreturn]] void fail(int code, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(code, fmt::format(format, std::forward<Args>(args)...));
}

// Throws for the system call that just failed: "<message>: <text of errno>".
template <typename... Args>
[[noreturn]] void fail_errno(fmt::format_string<Args...> format, Args&&... args) {
  const int code = errno;
  fail(code, "{}: {}", fmt::format(format, std::forward<Args>(args)...), error_text(code));
}

[[noreturn]] void abort_on_bug(const char* claim, std::source_location where);

// Stops the process, in every build, when `holds` is false. Never for input from outside.
inline void invariant(bool holds, const char* claim,
                      std::source_location where = std::source_location::current()) {
  if (!holds) [[unlikely]] {
    abort_on_bug(claim, where);
  }
}

}  // namespace tracklfs
