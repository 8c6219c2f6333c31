// Learning how far ahead to aim after seeks of many lengths.
#include <gtest/gtest.h>

#include "base/random.hpp"
#include "journal/aimer.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {
namespace {

using namespace std::chrono_literals;

TEST(SeekLeads, AFreshVolumeSoonMissesFewCommitsAfterSeeks) {
  const Duration revolution = 8333us;
  const Extent extent{Sector{8000}, 4000};
  const RegionTrack track{extent, extent, 0, 4000};
  const RegionSpace space(extent);
  SkipModel model;
  model.revolution = revolution;
  Aimer aimer(model, kSectorsPerBlock);
  Random random(1);
  TimePoint now(1h);
  int misses = 0;
  for (int count = 0; count < 140; ++count) {
    const double root = 0.07 + 0.35 * random.fraction();
    const Duration need = from_milliseconds(1 + 13 * root);
    const Placement placement =
        aimer.aim(track, space, kSectorsPerBlock, Aimer::situation_after_seek(root * root), now)
            .value();
    const Duration phase =
        from_seconds(track.angle_of(placement.extent.start) * to_seconds(revolution));
    const Duration ready = (now + need).time_since_epoch();
    const TimePoint begins(ready + revolution - (ready - phase) % revolution);
    const TimePoint completed = begins + aimer.transfer_time(track, kSectorsPerBlock);
    misses += aimer.observe(track, placement, now, completed) && count >= 40 ? 1 : 0;
    now = completed + Duration(random.below(Duration(50ms).count()));
  }
  EXPECT_LT(misses, 20);
}

}  // namespace
}  // namespace tracklfs::test
