#include "cli/progress_bar.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "base/units.hpp"
#include "cli/interrupt.hpp"

namespace tracklfs::cli {
namespace {

constexpr Duration kRedrawInterval = std::chrono::milliseconds(200);
constexpr const char* kEraseLine = "\r\033[K";

std::string draw_bar(uint64_t done, uint64_t total) {
  constexpr size_t kWidth = 30;
  if (total == 0) {
    return std::to_string(done);
  }
  const double share = std::min(1.0, ratio(done, total));
  const std::string filled(static_cast<size_t>(share * kWidth), '#');
  return fmt::format("[{:<{}}] {:3.0f}%", filled, kWidth, share * 100);
}

}  // namespace

ProgressBar::ProgressBar(std::string label)
    : label_(std::move(label)),
      on_terminal_(isatty(STDERR_FILENO) != 0),
      next_drawing_(system_clock().now() + kRedrawInterval) {
  catch_interrupts();
}

bool ProgressBar::update(uint64_t done, uint64_t total) {
  if (on_terminal_ && system_clock().now() >= next_drawing_) {
    std::fputs(fmt::format("{}{} {}", kEraseLine, label_, draw_bar(done, total)).c_str(), stderr);
    drawn_ = true;
    next_drawing_ = system_clock().now() + kRedrawInterval;
  }
  return !interrupted();
}

Progress ProgressBar::callback() {
  return [this](uint64_t done, uint64_t total) { return update(done, total); };
}

void ProgressBar::erase() {
  if (std::exchange(drawn_, false)) {
    std::fputs(kEraseLine, stderr);
  }
}

}  // namespace tracklfs::cli
