#include "journal/spindle.hpp"

#include <algorithm>

namespace tracklfs::journal {
namespace {

constexpr double squared(double value) {
  return value * value;
}

// Standard deviations. Angles are in revolutions, and speeds are shares of the speed.
constexpr double kMinTimingNoise = 0.003;
constexpr double kMaxTimingNoise = 0.03;
constexpr double kLayoutNoise = 0.001;  // between two commits, as tracks are not known exactly
constexpr double kSkewNoise = 0.005;
constexpr double kLostAngle = 0.15;
constexpr double kFirstSpeedError = 3e-4;
constexpr double kWorstSpeedError = 2e-3;
constexpr double kSpeedWanderInASecond = 2e-5;

constexpr double kSurprisingDeviations = 4;

}  // namespace

Spindle::Spindle(Duration revolution)
    : speed_(1 / to_seconds(revolution)),
      speed_variance_(squared(kFirstSpeedError * speed_)),
      noise_variance_(squared(kMinTimingNoise)) {}

double Spindle::angle_at(TimePoint time) const {
  return forward_angle(angle_ + speed_ * to_seconds(time - time_));
}

Duration Spindle::margin_at(TimePoint time) const {
  const double growth = std::sqrt(angle_variance_at(time)) - std::sqrt(angle_variance_);
  return from_seconds(std::clamp(2 * growth, 0.0, 0.5) / speed_);
}

double Spindle::angle_variance_at(TimePoint time) const {
  const double elapsed = to_seconds(time - time_);
  const double wander = squared(kSpeedWanderInASecond * speed_) * elapsed;
  return angle_variance_ + 2 * elapsed * covariance_ +
         squared(elapsed) * (speed_variance_ + wander / 3);
}

void Spindle::expect_jump() {
  angle_variance_ += squared(kSkewNoise);
  doubtful_ = true;
}

void Spindle::observe(double angle, TimePoint time) {
  advance_to(time);
  const double surprise = nearest_angle(angle - angle_);
  const double expected = angle_variance_ + noise_variance_;
  if (angle_variance_ < noise_variance_) {
    // Clipped, so that only frequent surprises count as noise.
    noise_variance_ += (std::min(squared(surprise), 6 * noise_variance_) - noise_variance_) / 32;
    noise_variance_ =
        std::clamp(noise_variance_, squared(kMinTimingNoise), squared(kMaxTimingNoise));
  }
  if (angle_variance_ > squared(kLostAngle)) {
    restart(surprise);
  } else if (squared(surprise) < squared(kSurprisingDeviations) * expected) {
    correct(surprise);
  } else if (doubtful_) {
    // Either the angle jumped or the speed is not what it was.
    const double speed_error = std::abs(surprise) / std::max(to_seconds(time - confirmed_), 1e-3);
    if (speed_error < kWorstSpeedError * speed_) {
      speed_variance_ = std::max(speed_variance_, squared(speed_error));
    }
    restart(surprise);
  } else {
    doubtful_ = true;
  }
}

void Spindle::advance_to(TimePoint time) {
  const double elapsed = to_seconds(time - time_);
  const double wander = squared(kSpeedWanderInASecond * speed_) * elapsed;
  angle_ = angle_at(time);
  angle_variance_ = angle_variance_at(time) + squared(kLayoutNoise);
  time_ = time;
  covariance_ += elapsed * (speed_variance_ + wander / 2);
  speed_variance_ = std::min(speed_variance_ + wander, squared(kWorstSpeedError * speed_));
}

void Spindle::correct(double surprise) {
  const double expected = angle_variance_ + noise_variance_;
  const double angle_gain = angle_variance_ / expected;
  const double speed_gain = covariance_ / expected;
  angle_ += angle_gain * surprise;
  speed_ += speed_gain * surprise;
  speed_variance_ = std::max(0.0, speed_variance_ - speed_gain * covariance_);
  covariance_ *= 1 - angle_gain;
  angle_variance_ *= 1 - angle_gain;
  confirmed_ = time_;
  doubtful_ = false;
}

void Spindle::restart(double surprise) {
  angle_ += surprise;
  angle_variance_ = noise_variance_;
  covariance_ = 0;
  confirmed_ = time_;
  doubtful_ = true;
}

}  // namespace tracklfs::journal
