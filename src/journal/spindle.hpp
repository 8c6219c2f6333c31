#pragma once

#include <cmath>

#include "base/clock.hpp"

namespace tracklfs::journal {

// Angles count revolutions. These give the same angle within [0, 1), and within [-0.5, 0.5].
inline double forward_angle(double angle) {
  return angle - std::floor(angle);
}
inline double nearest_angle(double angle) {
  return angle - std::round(angle);
}

// Follows the platter from the times at which writes complete: a Kalman filter over its angle and
// speed, which ignores a lone late completion and starts afresh when it has lost the angle.
class Spindle {
 public:
  explicit Spindle(Duration revolution);

  Duration revolution() const { return from_seconds(1 / speed_); }
  double angle_at(TimePoint time) const;
  // How much later to aim at `time`, because the angle has grown uncertain since it was seen.
  Duration margin_at(TimePoint time) const;

  // A write that ends at `angle` completed at `time`.
  void observe(double angle, TimePoint time);
  // The next angle is on another track, whose skew may not be the usual one.
  void expect_jump();

 private:
  double angle_variance_at(TimePoint time) const;
  void advance_to(TimePoint time);
  void correct(double surprise);
  void restart(double surprise);

  TimePoint time_;
  double angle_ = 0;
  double speed_;  // revolutions a second
  double angle_variance_ = 1;
  double covariance_ = 0;
  double speed_variance_;
  double noise_variance_;  // of one observation

  TimePoint confirmed_;   // when an observation last agreed
  bool doubtful_ = true;  // the next surprise is believed, not ignored
};

}  // namespace tracklfs::journal
