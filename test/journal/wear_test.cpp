// The journal on a drive that refreshes the neighbours of a much-written track.
#include "device/memory_device.hpp"
#include "journal/journal_fixture.hpp"
#include "sim/sim_device.hpp"

namespace tracklfs::test {
namespace {

TEST(JournalWear, IsSpreadHoweverOftenCheckpointsFreeTheRegion) {
  for (const char* spec : {"x300+refresh", "x300+refresh+rangewrites"}) {
    for (const int commits_for_each_release : {1, 10, 1000}) {
      VirtualClock clock;
      MemoryDevice image(kGiB);
      SimDevice drive(load_model(spec), image, clock);
      const JournalRegion region = region_of(32 * kMiB, kBlockBytes);
      Journal journal(drive, clock, region, JournalMode::kSkip, kFirstPosition);
      const std::vector<std::byte> payload(4200);
      for (int count = 1; count <= 4000; ++count) {
        clock.sleep_for(Duration(count * 7919 % 10'000 * 1000));
        ASSERT_TRUE(journal.commit(payload));
        if (count % commits_for_each_release == 0) {
          journal.release(journal.position());
        }
      }
      // On one track they would cause eight.
      EXPECT_LE(drive.counters().refreshed_tracks, 1U) << spec << ", " << commits_for_each_release;
    }
  }
}

}  // namespace
}  // namespace tracklfs::test
