#include "crash_simulator/actions.hpp"
#include "maintenance/align.hpp"
#include "maintenance/defragment.hpp"
#include "maintenance/trim.hpp"

namespace tracklfs::test::actions {

void keep_house(Driver& driver) {
  driver.volume.clock().sleep_for(std::chrono::milliseconds(driver.random.below(200)));
  driver.housekeeper.step();
}

void wait_for_commit(Driver& driver) {
  Parts& parts = parts_for_testing(driver.volume);
  const TimePoint deadline = parts.clock.now() + parts.options.commit_interval;
  driver.housekeeper.rest(deadline);
  if (!parts.health.failed()) {
    driver.oracle.acknowledge_all();
  }
}

void checkpoint(Driver& driver) {
  driver.volume.checkpoint(CheckpointReason::kRequest);
  driver.oracle.acknowledge_all();
}

// Other operations come between the stages, as they do with threads.
void advance_checkpoint(Driver& driver) {
  driver.volume.advance_checkpoint();
}

void clean(Driver& driver) {
  driver.housekeeper.cleaner().clean(driver.random.fraction() * 0.8, {});
}

void defragment(Driver& driver) {
  if (const std::optional<Id> file = driver.pick_file()) {
    tracklfs::maintenance::defragment(driver.volume, driver.housekeeper.cleaner(),
                                      driver.inode_of(*file));
  }
}

void align(Driver& driver) {
  if (!driver.tracks.empty()) {
    align_segments(driver.volume, driver.housekeeper.cleaner(), {.tracks = driver.tracks});
  }
}

void trim(Driver& driver) {
  try {
    trim_free_segments(driver.volume, driver.housekeeper.cleaner(),
                       driver.volume.shape().segment_area, 0);
  } catch (const Error& error) {
    if (error.code() != EOPNOTSUPP) {
      throw;
    }
  }
}

void remount(Driver& driver) {
  driver.volume.set_read_only(true);
  driver.oracle.acknowledge_all();
  driver.volume.set_read_only(false);
}

}  // namespace tracklfs::test::actions
