#pragma once

#include <array>

#include "base/clock.hpp"

namespace tracklfs::journal {

// How long before its first sector comes round a write must be issued, in one kind of situation.
//
// The need itself is never seen. A write that began after `waited` shows only that it needed no
// more than that, and more than a revolution less. From such bounds this keeps a distribution,
// and aims where the expected cost is least: too early costs a revolution, too late the excess.
class LeadTime {
 public:
  // `fastest` is the least wait seen on an earlier mount, or zero.
  LeadTime(Duration revolution, Duration fastest);

  Duration aim() const;
  // A write whose first sector was to come round after `planned` began after `waited`.
  void observe(Duration planned, Duration waited);

  // Zero until the search for it has ended.
  Duration fastest() const;
  // The mean time until a write begins, if its sector comes round after `lead`.
  Duration expected_wait(Duration lead) const;

 private:
  static constexpr size_t kBins = 192;

  void search(Duration planned, Duration waited);
  void end_search();
  void reset_weights();
  void learn(Duration waited);
  void choose_aim();

  Duration revolution_;
  Duration fastest_;
  double search_step_;  // the share by which the next aim undercuts `fastest_`; 0 if settled
  Duration fastest_before_search_;
  uint64_t commits_between_searches_;
  uint64_t commits_until_search_;
  uint64_t observations_ = 0;            // since the weights were reset
  std::array<double, kBins> weights_{};  // of needs in bins of equal ratio; they add up to 1
  Duration best_aim_{};
};

}  // namespace tracklfs::journal
