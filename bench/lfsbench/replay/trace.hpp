// A trace of file operations, in our own text format or as an iolog of fio. See docs/write-cost.md.
#pragma once

#include <deque>
#include <istream>
#include <string>
#include <vector>

#include "base/clock.hpp"

namespace tracklfs::bench {

struct TraceStep {
  enum class Action : uint8_t {
    kRead,
    kWrite,
    kSync,
    kTruncate,  // to `offset`
    kTrim,
    kCreate,
    kDelete,
    kRename,
    kMakeDirectory,
    kRemoveDirectory,
  };

  Duration time{};  // since the first step
  uint64_t line = 0;
  Action action = Action::kRead;
  uint32_t path = 0;  // these two index Trace::paths
  uint32_t new_path = 0;
  uint64_t offset = 0;
  uint64_t length = 0;
};

struct Trace {
  std::string name;
  std::vector<std::vector<std::string>> paths;  // each as its names, from the root down
  std::deque<TraceStep> steps;                  // at least one
};

// Throws EINVAL, with the number of the line. `name` is for errors.
Trace parse_trace(std::istream& text, const std::string& name);

}  // namespace tracklfs::bench
