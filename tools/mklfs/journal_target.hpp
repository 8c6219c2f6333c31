#pragma once

#include <optional>

#include "target.hpp"

namespace tracklfs::mklfs {

// The drive that --journal-device names, if any. Until give_to(), what it held is untouched.
class JournalTarget {
 public:
  // Throws if it could not be used.
  explicit JournalTarget(const Request& request);

  // Makes it the journal device of a new volume, and puts its calibration in `result`.
  void give_to(device::BlockDevice& volume, lfs::FormatResult& result);
  // Ends the report.
  void print() const;

 private:
  std::optional<Target> target_;
  uint64_t journal_bytes_ = 0;
};

}  // namespace tracklfs::mklfs
