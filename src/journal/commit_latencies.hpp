#pragma once

#include <array>

#include "journal/journal.hpp"

namespace tracklfs::journal {

// A histogram of commit times, in buckets that are each 9% wider than the one before.
class CommitLatencies {
 public:
  void add(Duration latency);
  // Sets the count of commits, the percentiles and the histogram.
  void report(JournalStats& stats) const;

 private:
  Duration percentile(uint64_t percent) const;

  std::array<uint64_t, 208> counts_{};  // from a microsecond to a minute
  uint64_t total_ = 0;
  Duration longest_{};
};

}  // namespace tracklfs::journal
