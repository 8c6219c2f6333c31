#include "sim/table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "base/error.hpp"

namespace tracklfs::sim {
namespace {

// Without their outer blanks and quotes, and without the empty ones at the end.
std::vector<std::string> cells_of(std::string_view line, char separator) {
  static constexpr std::string_view kPadding = " \t\"";
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (const char letter : line) {
    quoted ^= letter == '"';
    if (letter == separator && !quoted) {
      cells.emplace_back();
    } else {
      cells.back() += letter;
    }
  }
  for (std::string& cell : cells) {
    cell.erase(0, cell.find_first_not_of(kPadding));
    cell.erase(cell.find_last_not_of(kPadding) + 1);
  }
  while (!cells.empty() && cells.back().empty()) {
    cells.pop_back();
  }
  return cells;
}

}  // namespace

void parse_table(std::string_view text, std::string_view origin,
                 const std::vector<std::string>& columns,
                 const std::function<void(const TableRow&)>& take) {
  const std::vector<TextLine> lines = split_lines(text, origin);
  const std::string header = lines.empty() ? "" : lower_case(lines.front().text);
  const size_t first_separator = header.find_first_of(",;\t");
  const char separator = first_separator == std::string::npos ? ',' : header[first_separator];
  const std::vector<std::string> names = cells_of(header, separator);
  if (!std::ranges::all_of(
          columns, [&](const auto& name) { return std::ranges::count(names, name) == 1; })) {
    fail(EINVAL, "{}: must begin with a line that names the columns {}", origin,
         fmt::join(columns, ","));
  }

  bool has_rows = false;
  for (const TextLine& line : std::span(lines).subspan(1)) {
    std::vector<std::string> cells = cells_of(line.text, separator);
    if (cells.size() == 1) {
      cells = cells_of(line.text, ' ');
      std::erase(cells, "");
    }
    if (cells.empty()) {
      continue;
    }
    if (cells.size() > names.size()) {
      fail(EINVAL, "{}: has {} values, but the first line names {}", line.where, cells.size(),
           names.size());
    }
    cells.resize(names.size());
    TableRow row;
    for (const std::string& column : columns) {
      row.push_back({line.where, column, cells[std::ranges::find(names, column) - names.begin()]});
    }
    take(row);
    has_rows = true;
  }
  if (!has_rows) {
    fail(EINVAL, "{}: the table has no rows", origin);
  }
}

}  // namespace tracklfs::sim
