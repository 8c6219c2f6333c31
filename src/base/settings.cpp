#include "base/settings.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdio>
#include <memory>

#include "base/error.hpp"
#include "base/quantity.hpp"
#include "base/units.hpp"

namespace tracklfs {
namespace {

constexpr std::string_view kBlanks = " \t";

std::string_view without_outer_blanks(std::string_view text) {
  const size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) {
    return {};
  }
  return text.substr(first, text.find_last_not_of(kBlanks) - first + 1);
}

// Keys and numbers are ASCII, so of UTF-16 only that need survive.
std::string as_eight_bit(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) {
    return std::string(text.substr(3));
  }
  const bool little_endian = text.starts_with("\xFF\xFE");
  if (!little_endian && !text.starts_with("\xFE\xFF")) {
    return std::string(text);
  }
  std::string narrow;
  for (size_t at = 2; at + 1 < text.size(); at += 2) {
    const char low = text[little_endian ? at : at + 1];
    const char high = text[little_endian ? at + 1 : at];
    narrow += high == 0 ? low : '?';
  }
  return narrow;
}

// A # inside a word, as in a serial number, starts no comment.
std::string_view without_comment(std::string_view line) {
  for (size_t at = line.find('#'); at != std::string_view::npos; at = line.find('#', at + 1)) {
    if ((at == 0 || kBlanks.find(line[at - 1]) != std::string_view::npos) &&
        starts_comment(line.substr(at))) {
      return line.substr(0, at);
    }
  }
  return line;
}

template <typename Number>
bool parse_all(std::string_view text, Number& number) {
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && stop == text.end();
}

}  // namespace

void Setting::reject(std::string_view cause) const {
  fail(EINVAL, "{}: {}: {}", where, key, cause);
}

std::vector<Setting> Setting::words(size_t least, size_t most) const {
  std::vector<Setting> found;
  for (size_t at = value.find_first_not_of(kBlanks); at != std::string::npos;) {
    const size_t end = value.find_first_of(kBlanks, at);
    found.push_back({where, key, value.substr(at, end - at)});
    at = value.find_first_not_of(kBlanks, end);
  }
  if (found.size() < least || found.size() > most) {
    const std::string wanted =
        least == most ? std::to_string(least) : fmt::format("{} to {}", least, most);
    reject(fmt::format("needs {} values with blanks between them, not {}", wanted, found.size()));
  }
  return found;
}

bool Setting::flag() const {
  const std::string word = lower_case(value);
  if (word == "yes" || word == "on" || word == "true" || word == "1") {
    return true;
  }
  if (word != "no" && word != "off" && word != "false" && word != "0") {
    reject(fmt::format("'{:.40}' is neither yes nor no", value));
  }
  return false;
}

double Setting::number(double least, double most) const {
  double parsed = 0;
  if (!parse_all(value, parsed)) {
    reject(fmt::format("'{:.40}' is not a plain number, such as 7200 or 0.6", value));
  }
  const bool in_range = parsed >= least && parsed <= most;
  if (!in_range) {
    reject(fmt::format("{} is not between {} and {}", value, least, most));
  }
  return parsed;
}

uint64_t Setting::whole_number(uint64_t least, uint64_t most) const {
  uint64_t parsed = 0;
  if (!parse_all(value, parsed)) {
    reject(fmt::format("'{:.40}' is not a whole number in plain digits", value));
  }
  if (parsed < least || parsed > most) {
    reject(fmt::format("{} is not between {} and {}", value, least, most));
  }
  return parsed;
}

std::string read_text_file(const std::string& path, uint64_t max_bytes) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "re"), std::fclose);
  if (!file) {
    fail_errno("{}: cannot open", path);
  }
  std::string text;
  std::array<char, 16 * kKiB> chunk{};
  while (const size_t count = std::fread(chunk.data(), 1, chunk.size(), file.get())) {
    if (text.size() + count > max_bytes) {
      fail(EFBIG, "{}: too large: such a file may have up to {}; check the path", path,
           format_size(max_bytes));
    }
    text.append(chunk.data(), count);
    if (text.ends_with(std::string_view("\0\0\0\0", 4))) {
      break;  // enough to tell that it is no text
    }
  }
  if (std::ferror(file.get()) != 0) {
    fail_errno("{}: cannot read", path);
  }
  return text;
}

std::vector<TextLine> split_lines(std::string_view text, std::string_view origin) {
  const std::string narrow = as_eight_bit(text);
  if (narrow.find('\0') != std::string::npos) {
    fail(EINVAL, "{}: not a text file; check the path, or save it as UTF-8", origin);
  }
  std::vector<TextLine> lines;
  std::string_view rest = narrow;
  for (size_t number = 1; !rest.empty(); ++number) {
    const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
    rest.remove_prefix(line.size());
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<size_t>(1, rest.size()));
    const std::string_view content = without_outer_blanks(without_comment(line));
    if (content.empty()) {
      continue;
    }
    if (lines.size() == kMaxTextLines) {
      fail(EFBIG, "{}: too large: such a file may have up to {} lines; check the path", origin,
           kMaxTextLines);
    }
    lines.push_back({fmt::format("{}, line {}", origin, number), std::string(content)});
  }
  return lines;
}

bool starts_comment(std::string_view text) {
  static constexpr std::array kErrors{"#DIV/0!", "#N/A",  "#NAME?", "#NULL!",
                                      "#NUM!",   "#REF!", "#VALUE!"};
  return text.starts_with('#') &&
         std::ranges::none_of(kErrors, [&](const char* error) { return text.starts_with(error); });
}

Setting parse_setting(const TextLine& line) {
  const std::string_view text = line.text;
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos) {
    fail(EINVAL, "{}: expected 'key = value', not '{:.40}'", line.where, text);
  }
  std::string key = lower_case(without_outer_blanks(text.substr(0, equals)));
  std::ranges::replace(key, '-', '_');
  std::ranges::replace(key, ' ', '_');
  std::string_view value = without_outer_blanks(text.substr(equals + 1));
  if (value.size() >= 2 && value.starts_with('"') && value.ends_with('"')) {
    value = value.substr(1, value.size() - 2);
  }
  return {line.where, key, std::string(value)};
}

std::vector<Setting> parse_settings(std::string_view text, std::string_view origin) {
  std::vector<Setting> settings;
  for (const TextLine& line : split_lines(text, origin)) {
    settings.push_back(parse_setting(line));
  }
  return settings;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return lower;
}

}  // namespace tracklfs
