#include "journal/lead_time.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tracklfs::journal {
namespace {

constexpr double kMinLeadSeconds = 20e-6;
constexpr double kLeadBinRatio = 1.04;

constexpr double kFirstSearchStep = 0.4;
constexpr double kLastSearchStep = 0.04;
// A search that finds nothing costs a revolution, so the next one waits twice as long.
constexpr uint64_t kMinCommitsBetweenSearches = 32;
constexpr uint64_t kMaxCommitsBetweenSearches = 2048;

constexpr double kRememberedCommits = 256;
// This share of each write that may have been quick counts as quick. Without it, one noisy
// spell would raise the aim for good, as a late aim never shows that an early one would do.
constexpr double kOptimism = 0.1;

Duration lead_of_bin(size_t bin) {
  return from_seconds(kMinLeadSeconds * std::pow(kLeadBinRatio, bin));
}

// The first of `bins` whose lead is at least `lead`, or the last.
size_t bin_of_lead(Duration lead, size_t bins) {
  const double multiple = std::max(1.0, to_seconds(lead) / kMinLeadSeconds);
  const double bin = std::ceil(std::log(multiple) / std::log(kLeadBinRatio) - 1e-3);
  return std::min(static_cast<size_t>(std::max(0.0, bin)), bins - 1);
}

// Where a need is likely to lie, before anything is known but that it is `above` bins too long.
double tail_weight(size_t above) {
  return 1.0 / static_cast<double>((above + 4) * (above + 4));
}

}  // namespace

LeadTime::LeadTime(Duration revolution, Duration fastest)
    : revolution_(revolution),
      fastest_(fastest),
      search_step_(fastest == Duration{} ? kFirstSearchStep : 0),
      fastest_before_search_(fastest),
      commits_between_searches_(kMinCommitsBetweenSearches),
      commits_until_search_(kMinCommitsBetweenSearches) {
  reset_weights();
}

Duration LeadTime::aim() const {
  if (fastest_ == Duration{}) {
    return revolution_ / 4;
  }
  return search_step_ > 0 ? from_seconds(to_seconds(fastest_) * (1 - search_step_)) : best_aim_;
}

Duration LeadTime::fastest() const {
  return fastest_before_search_ == Duration{} && search_step_ > 2 * kLastSearchStep ? Duration{}
                                                                                    : fastest_;
}

void LeadTime::observe(Duration planned, Duration waited) {
  waited = std::max(waited, lead_of_bin(0));
  if (search_step_ > 0) {
    search(planned, waited);
    return;
  }
  fastest_ = std::min(fastest_, waited);
  learn(waited);
  if (--commits_until_search_ == 0) {
    search_step_ = 2 * kLastSearchStep;
    fastest_before_search_ = fastest_;
  }
  if (++observations_ % 16 == 0 || waited > best_aim_ + revolution_ / 2) {
    choose_aim();
  }
}

// Undercuts the record for as long as that works, and by less after each failure.
void LeadTime::search(Duration planned, Duration waited) {
  if (fastest_ == Duration{} || waited < fastest_) {
    fastest_ = waited;
  } else if (waited > planned + revolution_ / 2) {
    search_step_ /= 2;
    if (search_step_ <= kLastSearchStep) {
      end_search();
    }
  }
}

void LeadTime::end_search() {
  search_step_ = 0;
  const bool found_much =
      fastest_before_search_ == Duration{} || fastest_ < fastest_before_search_ * 3 / 4;
  if (found_much) {
    observations_ = 0;
    reset_weights();
  }
  commits_between_searches_ =
      found_much ? kMinCommitsBetweenSearches
                 : std::min(2 * commits_between_searches_, kMaxCommitsBetweenSearches);
  commits_until_search_ = commits_between_searches_;
}

void LeadTime::reset_weights() {
  const size_t first = bin_of_lead(fastest_, kBins);
  weights_.fill(0);
  for (size_t bin = first + 1; bin < kBins; ++bin) {
    weights_[bin] = 0.1 * tail_weight(bin - first);
  }
  weights_[first] = 1 - std::accumulate(weights_.begin(), weights_.end(), 0.0);
  choose_aim();
}

// One step of expectation maximisation: the write is shared among the needs that explain it.
void LeadTime::learn(Duration waited) {
  const size_t quickest = bin_of_lead(fastest_, kBins);
  const size_t last = bin_of_lead(waited, kBins);
  const bool maybe_quick = waited - revolution_ < fastest_ / 2;
  const size_t first =
      maybe_quick ? quickest : std::clamp(bin_of_lead(waited - revolution_, kBins), quickest, last);

  std::array<double, kBins> shares{};
  for (size_t bin = first; bin <= last; ++bin) {
    const double unexplored = maybe_quick ? 1e-9 : 0.1 * tail_weight(bin - first);
    const bool ruled_out = !maybe_quick && bin == first && bin < last;
    shares[bin] = ruled_out ? 0 : weights_[bin] + unexplored;
  }
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  const double rate = 1 / std::min(kRememberedCommits, static_cast<double>(observations_ + 16));
  const double optimism = maybe_quick ? kOptimism : 0;
  for (size_t bin = 0; bin < kBins; ++bin) {
    const double weight = (1 - rate) * weights_[bin] + rate * (1 - optimism) * shares[bin] / total;
    weights_[bin] = weight < 1e-12 ? 0 : weight;
  }
  weights_[quickest] += rate * optimism;
}

void LeadTime::choose_aim() {
  static const std::array<Duration, kBins> leads = [] {
    std::array<Duration, kBins> table{};
    for (size_t bin = 0; bin < kBins; ++bin) {
      table[bin] = lead_of_bin(bin);
    }
    return table;
  }();
  std::array<double, kBins + 1> at_least{};
  for (size_t bin = kBins; bin-- > 0;) {
    at_least[bin] = at_least[bin + 1] + weights_[bin];
  }
  double min_cost = HUGE_VAL;
  for (size_t bin = bin_of_lead(fastest_, kBins); bin < kBins && to_seconds(leads[bin]) < min_cost;
       ++bin) {
    double cost = to_seconds(leads[bin]);
    for (Duration pass = leads[bin]; pass < leads.back(); pass += revolution_) {
      const auto longer = std::upper_bound(leads.begin(), leads.end(), pass) - leads.begin();
      cost += to_seconds(revolution_) * at_least[longer];
    }
    if (cost < min_cost) {
      min_cost = cost;
      best_aim_ = leads[bin];
    }
  }
}

Duration LeadTime::expected_wait(Duration lead) const {
  double revolutions = 0;
  for (size_t bin = 0; bin < kBins; ++bin) {
    const double late = to_seconds(lead_of_bin(bin) - lead) / to_seconds(revolution_);
    revolutions += weights_[bin] * std::max(0.0, std::ceil(late));
  }
  return lead + from_seconds(revolutions * to_seconds(revolution_));
}

}  // namespace tracklfs::journal
