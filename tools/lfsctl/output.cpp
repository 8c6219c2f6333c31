#include "lfsctl/output.hpp"

#include <sys/stat.h>

#include <cstdio>

#include "base/quantity.hpp"

namespace tracklfs::lfsctl {

std::string json_text(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string size_text(const Json& bytes) {
  return format_size(bytes.get<uint64_t>());
}

std::string percent_text(double share) {
  return fmt::format("{:.1f}%", 100 * share);
}

void print_rows(const Rows& rows) {
  size_t width = 0;
  for (const auto& [name, value] : rows) {
    width = std::max(width, name.size());
  }
  for (const auto& [name, value] : rows) {
    fmt::print("{:<{}}  {}\n", name, width, printable(value));
  }
}

void print_result(const cli::Arguments& arguments, const Json& result,
                  Rows (*rows_of)(const Json&)) {
  if (arguments.has("json")) {
    fmt::print("{}\n", result.dump(2, ' ', false, Json::error_handler_t::replace));
  } else {
    print_rows(rows_of(result));
  }
}

std::string listing_label() {
  struct stat status{};
  return fstat(fileno(stdout), &status) == 0 && S_ISREG(status.st_mode) ? "Listing" : "";
}

void flush_output() {
  if (std::fflush(stdout) != 0) {
    fail_errno("cannot write the output");
  }
}

JsonListing::JsonListing(const Json& other_members, std::string_view list_name) {
  fmt::print("{{");
  for (const auto& [name, value] : other_members.items()) {
    fmt::print("{}:{},", json_text(name), json_text(value));
  }
  fmt::print("\"{}\":[", list_name);
}

void JsonListing::add(std::string_view element) {
  fmt::print("{}\n{}", std::exchange(empty_, false) ? "" : ",", element);
}

void JsonListing::finish() const {
  fmt::print("{}]}}\n", empty_ ? "" : "\n");
}

}  // namespace tracklfs::lfsctl
