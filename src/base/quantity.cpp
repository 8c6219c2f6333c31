#include "base/quantity.hpp"

#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>

#include "base/error.hpp"
#include "base/units.hpp"

namespace tracklfs {
namespace {

constexpr long double kLargestQuantity = 0x1p63L;

struct Quantity {
  long double number = 0;
  std::string unit;  // in lower case
};

std::optional<Quantity> split_quantity(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t");
  if (first == std::string_view::npos) {
    return std::nullopt;
  }
  Quantity quantity;
  const char* end = text.data() + text.size();
  const auto [rest, error] =
      std::from_chars(text.data() + first, end, quantity.number, std::chars_format::fixed);
  if (error != std::errc{} || !std::isfinite(quantity.number) || std::signbit(quantity.number)) {
    return std::nullopt;
  }
  for (const char letter : std::string_view(rest, end)) {
    if (std::isspace(static_cast<unsigned char>(letter)) == 0) {
      quantity.unit += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
  }
  return quantity;
}

std::optional<uint64_t> size_unit(std::string_view unit) {
  if (unit.empty() || unit == "b") {
    return 1;
  }
  const size_t power = std::string_view("kmgtp").find(unit.front());
  unit.remove_prefix(1);
  if (power == std::string_view::npos ||
      !(unit.empty() || unit == "b" || unit == "i" || unit == "ib")) {
    return std::nullopt;
  }
  return kKiB << (10 * power);
}

std::optional<Duration> duration_unit(std::string_view unit) {
  using namespace std::chrono_literals;
  static constexpr std::array<std::pair<std::string_view, Duration>, 9> kUnits{{{"us", 1us},
                                                                                {"ms", 1ms},
                                                                                {"", 1s},
                                                                                {"s", 1s},
                                                                                {"sec", 1s},
                                                                                {"m", 1min},
                                                                                {"min", 1min},
                                                                                {"h", 1h},
                                                                                {"d", 24h}}};
  for (const auto& [name, length] : kUnits) {
    if (name == unit) {
      return length;
    }
  }
  return std::nullopt;
}

}  // namespace

uint64_t parse_size(std::string_view text) {
  const std::optional<Quantity> quantity = split_quantity(text);
  const std::optional<uint64_t> unit = quantity ? size_unit(quantity->unit) : std::nullopt;
  if (!unit) {
    fail(EINVAL, "'{}' is not a size; write it like 4096, 64M or 1.5T", text);
  }
  const long double bytes = quantity->number * static_cast<long double>(*unit);
  if (bytes >= kLargestQuantity) {
    fail(ERANGE, "the size '{}' is too large", text);
  }
  return static_cast<uint64_t>(bytes);
}

Duration parse_duration(std::string_view text) {
  const std::optional<Quantity> quantity = split_quantity(text);
  const std::optional<Duration> unit = quantity ? duration_unit(quantity->unit) : std::nullopt;
  if (!unit) {
    fail(EINVAL, "'{}' is not a duration; write it like 500ms, 20s, 5m or 2h", text);
  }
  const long double nanoseconds = quantity->number * static_cast<long double>(unit->count());
  if (nanoseconds >= kLargestQuantity / 2) {  // leaves room to add it to the present
    fail(ERANGE, "the duration '{}' is too long", text);
  }
  return Duration(std::llround(nanoseconds));
}

std::string format_size(uint64_t bytes) {
  if (bytes < kKiB) {
    return fmt::format("{} B", bytes);
  }
  double number = ratio(bytes, kKiB);
  size_t power = 0;
  for (; number >= 1024; ++power) {
    number /= 1024;
  }
  return fmt::format("{:.1f} {}iB", number, std::string_view("KMGTPE")[power]);
}

std::string format_duration(Duration duration) {
  const double seconds = to_seconds(duration);
  if (seconds < 1) {
    return fmt::format("{:.2f} ms", seconds * 1000);
  }
  if (seconds < 120) {
    return fmt::format("{:.1f} s", seconds);
  }
  if (seconds < 7200) {
    return fmt::format("{:.0f} min", seconds / 60);
  }
  return fmt::format("{:.1f} h", seconds / 3600);
}

}  // namespace tracklfs
