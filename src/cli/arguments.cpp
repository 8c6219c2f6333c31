#include "cli/arguments.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <sstream>

#include "base/quantity.hpp"

namespace tracklfs::cli {
namespace {

// Parses the option's value, if it has one, and names the option in any complaint.
template <typename Parse>
auto parse_option(const Arguments& arguments, const std::string& name, Parse parse)
    -> std::optional<decltype(parse(name))> {
  const std::optional<std::string> text = arguments.text(name);
  if (!text) {
    return std::nullopt;
  }
  try {
    return parse(*text);
  } catch (const Error& error) {
    throw UsageError(fmt::format("{}{}: {}", name.size() == 1 ? "-" : "--", name, error.what()));
  }
}

template <typename Number>
Number parse_between(const std::string& text, Number lowest, Number highest) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, value);
  const bool in_range = value >= lowest && value <= highest;
  if (parsed.ec != std::errc{} || parsed.ptr != end || !in_range) {
    fail(EINVAL, "'{}' is not a {} from {} to {}", text,
         std::is_integral_v<Number> ? "whole number" : "number", lowest, highest);
  }
  return value;
}

}  // namespace

const std::vector<std::string>& Arguments::all(const std::string& name) const {
  const auto found = values_.find(name);
  invariant(found != values_.end(), "the command has the option");
  return found->second;
}

std::vector<std::string> Arguments::list(const std::string& name) const {
  std::vector<std::string> items;
  for (const std::string& value : all(name)) {
    std::istringstream stream(value);
    for (std::string item; std::getline(stream, item, ',');) {
      items.push_back(item);
    }
  }
  return items;
}

std::optional<std::string> Arguments::text(const std::string& name) const {
  return has(name) ? std::optional(all(name).back()) : std::nullopt;
}

std::optional<uint64_t> Arguments::size(const std::string& name) const {
  return parse_option(*this, name, parse_size);
}

std::optional<Duration> Arguments::duration(const std::string& name) const {
  return parse_option(*this, name, parse_duration);
}

std::optional<uint64_t> Arguments::number(const std::string& name, uint64_t lowest,
                                          uint64_t highest) const {
  return parse_option(
      *this, name, [&](const std::string& value) { return parse_between(value, lowest, highest); });
}

std::optional<double> Arguments::real(const std::string& name, double lowest,
                                      double highest) const {
  return parse_option(
      *this, name, [&](const std::string& value) { return parse_between(value, lowest, highest); });
}

std::optional<std::string> Arguments::choice(const std::string& name,
                                             const std::vector<std::string>& choices) const {
  return parse_option(*this, name, [&](const std::string& value) {
    if (std::find(choices.begin(), choices.end(), value) == choices.end()) {
      fail(EINVAL, "'{}' is not one of {}", value, fmt::join(choices, ", "));
    }
    return value;
  });
}

}  // namespace tracklfs::cli
