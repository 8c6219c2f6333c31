// Other work on the disk, beside which commits are timed.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>

#include "lfsbench/compare/trial.hpp"

namespace tracklfs::bench {

// Threads that work until they are stopped, and count what they get done.
class Neighbour {
 public:
  // Runs on each thread, which is given its number, for as long as goes_on() says.
  using Work = std::function<void(Neighbour&, size_t)>;

  Neighbour(size_t threads, const Work& work);
  Neighbour(const Neighbour&) = delete;
  Neighbour& operator=(const Neighbour&) = delete;
  ~Neighbour() { stopping_ = true; }

  bool goes_on() const { return !stopping_; }
  void count(uint64_t bytes) { bytes_ += bytes; }

  // Its speed during `meanwhile`, in MiB a second.
  double speed_during(const std::function<void()>& meanwhile) const;
  // Passes on what the work threw.
  void stop();

 private:
  std::atomic<bool> stopping_ = false;
  std::atomic<uint64_t> bytes_ = 0;
  std::future<void> threads_;  // last, so that they end before the rest goes
};

// Fills half of a scratch drive with a file that is never used again. Whatever is written next lies
// a long seek from the start. A real device would take hours, and is left empty.
void fill_near_half(const Trial& trial);

// How much a neighbour reads or writes before it starts again.
uint64_t neighbour_bytes(const Trial& trial);

}  // namespace tracklfs::bench
