// How results are shown.
#pragma once

#include <string>
#include <vector>

#include "base/printable.hpp"
#include "cli/command.hpp"
#include "lfsctl/target.hpp"

namespace tracklfs::lfsctl {

inline const cli::Option kJsonOption{"json", "", "print the result as JSON"};

// A name and a value, for people.
using Row = std::pair<std::string, std::string>;
using Rows = std::vector<Row>;

// On one line. What is not UTF-8 becomes U+FFFD.
std::string json_text(const Json& value);
std::string size_text(const Json& bytes);
std::string percent_text(double share);

void print_rows(const Rows& rows);
// Prints `result` as JSON if the command line asks for that, and else its rows.
void print_result(const cli::Arguments& arguments, const Json& result,
                  Rows (*rows_of)(const Json&));
// The label of a long listing's progress bar. Empty unless it goes to a file: on a terminal, or
// through a pager, the bar would be in its way.
std::string listing_label();
// Throws if stdout has failed, so that a long listing ends at once.
void flush_output();

// Prints a JSON object whose last member is a list too long to hold in memory.
class JsonListing {
 public:
  JsonListing(const Json& other_members, std::string_view list_name);
  void add(std::string_view element);
  void finish() const;

 private:
  bool empty_ = true;
};

}  // namespace tracklfs::lfsctl
