// The TPC-B transaction on SQLite, with every commit durable.
#pragma once

#include <cstdint>
#include <string>

#include "lfsbench/timing.hpp"

namespace tracklfs::bench {

struct TpcbOptions {
  uint64_t scale = 1;  // branches, each with 10 tellers and 100,000 accounts
  uint64_t clients = 1;
  bool write_ahead_log = true;  // or else a rollback journal
  // It stops at whichever comes first.
  Duration time = std::chrono::seconds(10);
  uint64_t transactions = UINT64_MAX;
};

struct TpcbResult {
  double seconds = 0;
  LatencySamples latencies;  // one for each transaction

  double per_second() const { return static_cast<double>(latencies.count()) / seconds; }
};

// Works in a scratch folder inside `folder`. Throws if the balances do not agree afterwards.
TpcbResult run_tpcb(const std::string& folder, const TpcbOptions& options);

}  // namespace tracklfs::bench
