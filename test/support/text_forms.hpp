// For testing whatever reads a file that people write.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "support/machine.hpp"

namespace tracklfs::test {

// ASCII lines as various editors save them: each line ending, byte order marks, and UTF-16.
inline std::vector<std::string> text_forms(std::string_view text) {
  std::string windows;
  std::string old_mac;
  for (const char letter : text) {
    windows += letter == '\n' ? "\r\n" : std::string(1, letter);
    old_mac += letter == '\n' ? '\r' : letter;
  }
  std::string little_endian = "\xFF\xFE";
  std::string big_endian = "\xFE\xFF";
  for (const char letter : windows) {
    little_endian += {letter, '\0'};
    big_endian += {'\0', letter};
  }
  const std::string without_last_newline(text.substr(0, text.size() - 1));
  return {std::string(text),        without_last_newline, windows,   old_mac,
          "\xEF\xBB\xBF" + windows, little_endian,        big_endian};
}

// Whether `action` throws an Error whose message holds `cause`.
template <typename Action>
testing::AssertionResult fails_with(std::string_view cause, const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    const bool matches = std::string_view(error.what()).find(cause) != std::string_view::npos;
    return testing::AssertionResult(matches) << "it says: " << error.what();
  }
  return testing::AssertionFailure() << "it did not fail";
}

}  // namespace tracklfs::test
