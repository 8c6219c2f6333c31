#include "journal/commit_latencies.hpp"

#include <algorithm>
#include <cmath>

namespace tracklfs::journal {
namespace {

constexpr double kBucketsADoubling = 8;

Duration bucket_limit(size_t bucket) {
  return from_seconds(1e-6 * std::exp2(static_cast<double>(bucket + 1) / kBucketsADoubling));
}

}  // namespace

void CommitLatencies::add(Duration latency) {
  const double doublings = std::log2(std::max(1.0, to_seconds(latency) * 1e6));
  ++counts_[std::min(static_cast<size_t>(doublings * kBucketsADoubling), counts_.size() - 1)];
  ++total_;
  longest_ = std::max(longest_, latency);
}

Duration CommitLatencies::percentile(uint64_t percent) const {
  uint64_t seen = 0;
  for (size_t bucket = 0; bucket < counts_.size(); ++bucket) {
    seen += counts_[bucket];
    if (seen * 100 >= total_ * percent) {
      return std::min(bucket_limit(bucket), longest_);
    }
  }
  return longest_;
}

void CommitLatencies::report(JournalStats& stats) const {
  stats.commits = total_;
  stats.latency_p50 = percentile(50);
  stats.latency_p90 = percentile(90);
  stats.latency_p99 = percentile(99);
  stats.latency_max = longest_;
  uint64_t seen = 0;
  for (size_t bucket = 0; seen < total_; ++bucket) {
    seen += counts_[bucket];
    if (seen > 0) {
      stats.latency_histogram.push_back({bucket_limit(bucket), counts_[bucket]});
    }
  }
}

}  // namespace tracklfs::journal
