#include "journal/placer.hpp"

namespace tracklfs::journal {
namespace {

class SequentialPlacer final : public Placer {
 public:
  explicit SequentialPlacer(Extent area) : Placer(area), next_(area.start) {}

  std::optional<Placement> place(uint64_t sectors, TimePoint /*now*/) override {
    const std::optional<Sector> start = space().first_fit(next_, sectors);
    return start ? std::optional(Placement{{*start, sectors}}) : std::nullopt;
  }

  bool record(uint64_t sequence, const Placement& placement, TimePoint /*issued*/,
              TimePoint /*completed*/) override {
    space().take(sequence, placement.extent);
    next_ = placement.extent.end();
    return false;
  }

 private:
  Sector next_;
};

}  // namespace

std::unique_ptr<Placer> make_sequential_placer(const RegionLayout& layout) {
  return std::make_unique<SequentialPlacer>(layout.commits);
}

}  // namespace tracklfs::journal
