#include "lfsbench/timing.hpp"

#include <algorithm>
#include <cmath>
#include <future>
#include <nlohmann/json.hpp>

#include "cli/interrupt.hpp"

namespace tracklfs::bench {

bool Stopwatch::within(Duration limit) const {
  cli::fail_if_interrupted();
  return elapsed() < limit;
}

void LatencySamples::add(const LatencySamples& other) {
  samples_.insert(samples_.end(), other.samples_.begin(), other.samples_.end());
}

double LatencySamples::milliseconds_at(double share) const {
  if (samples_.empty()) {
    return 0;
  }
  std::vector<Duration> ordered = samples_;
  const auto rank = static_cast<ptrdiff_t>(std::ceil(share * static_cast<double>(count())));
  const auto chosen = ordered.begin() + std::max<ptrdiff_t>(rank, 1) - 1;
  std::nth_element(ordered.begin(), chosen, ordered.end());
  return to_milliseconds(*chosen);
}

nlohmann::ordered_json LatencySamples::to_json() const {
  return {{"p50", milliseconds_at(0.5)},
          {"p95", milliseconds_at(0.95)},
          {"p99", milliseconds_at(0.99)},
          {"max", milliseconds_at(1)}};
}

void run_on_threads(size_t count, const std::function<void(size_t)>& work) {
  std::vector<std::future<void>> threads;
  threads.reserve(count);
  for (size_t number = 0; number < count; ++number) {
    threads.push_back(std::async(std::launch::async, work, number));
  }
  for (std::future<void>& thread : threads) {
    thread.get();
  }
}

}  // namespace tracklfs::bench
