#pragma once

#include <string>

#include "base/clock.hpp"
#include "base/progress.hpp"

namespace tracklfs::cli {

// Shows long work on stderr, if that is a terminal, and erases itself afterwards. Making one
// calls catch_interrupts(). For one thread.
class ProgressBar {
 public:
  explicit ProgressBar(std::string label);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  // False after Ctrl-C. A total of 0 is unknown.
  bool update(uint64_t done, uint64_t total);
  // Calls update(), so it must not outlive this bar.
  Progress callback();
  // Frees the line for other output, until the next update.
  void erase();

 private:
  std::string label_;
  bool on_terminal_;
  bool drawn_ = false;
  TimePoint next_drawing_;
};

}  // namespace tracklfs::cli
