#pragma once

#include "journal/region_space.hpp"
#include "journal/skip_model.hpp"

namespace tracklfs::journal {

struct Placement {
  Extent extent;
  size_t situation = Situation::kBackToBack;
  std::optional<Duration> planned_wait;  // until the first sector comes round, if it was aimed at
  Duration gap_wait{};                   // the part of that spent passing sectors that are taken
};

// Chooses where one mirror's commits go. Not safe from several threads.
class Placer {
 public:
  explicit Placer(Extent area) : space_(area) {}
  virtual ~Placer() = default;

  // Free sectors for a commit that is issued at `now`. None only if no run is long enough.
  virtual std::optional<Placement> place(uint64_t sectors, TimePoint now) = 0;
  // Replaces what place() has just returned, if it is worth changing track early. Another mirror
  // is doing so, and the commit waits for that anyway.
  virtual void move_along(Placement& /*placement*/, TimePoint /*now*/) const {}

  // Takes the sectors, and learns from the timing. True if the commit lost a revolution.
  virtual bool record(uint64_t sequence, const Placement& placement, TimePoint issued,
                      TimePoint completed) = 0;

  // The free runs to offer a drive that can choose for itself. None if it should not.
  virtual std::vector<Extent> ranges(uint64_t /*sectors*/) const { return {}; }
  // The head has gone `distance` away, as a share of the device.
  virtual void note_seek(double /*distance*/) {}
  // Copies in what the commits have taught.
  virtual void update(SkipModel& /*model*/) const {}
  virtual std::vector<SkipCurvePoint> curve() const { return {}; }

  RegionSpace& space() { return space_; }
  const RegionSpace& space() const { return space_; }

 private:
  RegionSpace space_;
};

// Each commit follows the one before.
std::unique_ptr<Placer> make_sequential_placer(const RegionLayout& layout);
// Each commit goes where the head is about to be. The model must have runs.
std::unique_ptr<Placer> make_skip_placer(const RegionLayout& layout, const SkipModel& model);

}  // namespace tracklfs::journal
