// The text format of profiles and model files: one "key = value" a line, and # for comments.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tracklfs {

inline constexpr uint64_t kLargestTextBytes = uint64_t{256} << 20;
inline constexpr size_t kMaxTextLines = 2'000'000;  // besides comments and empty ones

struct TextLine {
  std::string where;  // such as "drive.model, line 3"
  std::string text;   // without its comment and outer blanks; never empty
};

// One line. The methods that read its value throw an Error that says where it is wrong.
struct Setting {
  std::string where;
  std::string key;  // in lower case, with _ for - and for blanks
  std::string value;

  [[noreturn]] void reject(std::string_view cause) const;

  // The value's words, each as a setting of its own.
  std::vector<Setting> words(size_t least, size_t most) const;
  bool flag() const;
  double number(double least, double most) const;
  uint64_t whole_number(uint64_t least, uint64_t most) const;
};

// Throws EFBIG as soon as the file has more than `max_bytes`.
std::string read_text_file(const std::string& path, uint64_t max_bytes = kLargestTextBytes);

// These take any line ending, and UTF-8 or UTF-16 with a byte order mark. `origin` is for errors.
std::vector<TextLine> split_lines(std::string_view text, std::string_view origin);
std::vector<Setting> parse_settings(std::string_view text, std::string_view origin);

// Whether it begins with #, but not with a spreadsheet's error, whose row must not be lost unseen.
bool starts_comment(std::string_view text);

Setting parse_setting(const TextLine& line);
std::string lower_case(std::string_view text);

}  // namespace tracklfs
