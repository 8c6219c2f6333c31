#include "lfsbench/compare/workloads.hpp"

#include <thread>

#include "base/random.hpp"

namespace tracklfs::bench {

Score repeat_operation(Duration time, Duration longest_pause,
                       const std::function<void(uint64_t)>& operation) {
  Random random(1);
  Score score;
  const Stopwatch whole;
  while (whole.within(time)) {
    std::this_thread::sleep_for(Duration(random.between(0, longest_pause.count())));
    const Stopwatch one;
    operation(score.latencies.count());
    score.latencies.add(one.elapsed());
  }
  score.value = ratio(score.latencies.count(), whole.seconds());
  return score;
}

}  // namespace tracklfs::bench
