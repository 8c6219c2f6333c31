#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace tracklfs::cli {

// The command line is wrong. It is reported with a pointer to --help.
class UsageError : public Error {
 public:
  explicit UsageError(const std::string& message) : Error(EINVAL, message) {}
};

// A parsed command line. An option goes by its long name, or by its letter if it has no other.
// Where one is given twice, the last counts. A malformed value throws UsageError.
class Arguments {
 public:
  // Every option that the command has, with a value for each time that it was given.
  using Values = std::map<std::string, std::vector<std::string>>;

  Arguments(Values values, std::vector<std::string> operands)
      : values_(std::move(values)), operands_(std::move(operands)) {}

  const std::vector<std::string>& operands() const { return operands_; }
  const std::string& operand(size_t index) const { return operands_.at(index); }

  bool has(const std::string& name) const { return !all(name).empty(); }
  const std::vector<std::string>& all(const std::string& name) const;
  // The values of all(), split at commas.
  std::vector<std::string> list(const std::string& name) const;

  std::optional<std::string> text(const std::string& name) const;
  std::optional<uint64_t> size(const std::string& name) const;
  std::optional<Duration> duration(const std::string& name) const;
  std::optional<uint64_t> number(const std::string& name, uint64_t lowest = 0,
                                 uint64_t highest = UINT64_MAX) const;
  std::optional<double> real(const std::string& name, double lowest, double highest) const;
  std::optional<std::string> choice(const std::string& name,
                                    const std::vector<std::string>& choices) const;

 private:
  Values values_;
  std::vector<std::string> operands_;
};

}  // namespace tracklfs::cli
