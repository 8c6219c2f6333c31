#include "lfsbench/compare/neighbour.hpp"

#include <algorithm>

#include "lfsbench/compare/bench_file.hpp"
#include "lfsbench/timing.hpp"

namespace tracklfs::bench {

Neighbour::Neighbour(size_t threads, const Work& work)
    : threads_(std::async(std::launch::async, [this, threads, work] {
        run_on_threads(threads, [&](size_t number) { work(*this, number); });
      })) {}

double Neighbour::speed_during(const std::function<void()>& meanwhile) const {
  const uint64_t before = bytes_;
  const Stopwatch stopwatch;
  meanwhile();
  return ratio(bytes_ - before, kMiB) / stopwatch.seconds();
}

void Neighbour::stop() {
  stopping_ = true;
  threads_.get();
}

void fill_near_half(const Trial& trial) {
  if (trial.settings().device.empty()) {
    const uint64_t half = trial.drive().size_bytes() / 2;
    write_bulk_file(trial.at("filler"), std::min(trial.settings().scaled(half), half));
  }
}

uint64_t neighbour_bytes(const Trial& trial) {
  return round_up(std::min(trial.settings().scaled(kGiB), trial.drive().size_bytes() / 6), kMiB);
}

}  // namespace tracklfs::bench
