// Measuring in real time.
#pragma once

#include <cstddef>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <vector>

#include "base/clock.hpp"

namespace tracklfs::bench {

class Stopwatch {
 public:
  Duration elapsed() const { return system_clock().now() - start_; }
  double seconds() const { return to_seconds(elapsed()); }
  // Whether less than `limit` has passed. Throws on Ctrl-C.
  bool within(Duration limit) const;

 private:
  TimePoint start_ = system_clock().now();
};

// How long each of many operations took.
class LatencySamples {
 public:
  void add(Duration sample) { samples_.push_back(sample); }
  void add(const LatencySamples& other);
  size_t count() const { return samples_.size(); }
  // The least time within which `share` of them completed; 0 if there are none.
  double milliseconds_at(double share) const;
  nlohmann::ordered_json to_json() const;

 private:
  std::vector<Duration> samples_;
};

// Calls work(0) to work(count - 1), each on a thread of its own, and passes on what they throw.
void run_on_threads(size_t count, const std::function<void(size_t)>& work);

}  // namespace tracklfs::bench
