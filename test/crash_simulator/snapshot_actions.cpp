#include "crash_simulator/actions.hpp"

namespace tracklfs::test::actions {
namespace {

constexpr size_t kMostSnapshots = 4;

std::optional<ModelSnapshot> pick_snapshot(Driver& driver) {
  const std::vector<ModelSnapshot>& all = driver.oracle.snapshots();
  return all.empty() ? std::nullopt : std::optional(all[driver.random.below(all.size())]);
}

}  // namespace

// Mostly it leaves the checkpoint under way, so that operations and commits come between its
// stages.
void create_snapshot(Driver& driver) {
  if (driver.oracle.snapshots().size() == kMostSnapshots) {
    delete_snapshot(driver);
  }
  const NewSnapshot wanted{fmt::format("{:x}", driver.random.next()), false, Uuid{}};
  driver.oracle.add_snapshot(wanted.name);
  try {
    driver.volume.snapshots().begin_create(wanted);
  } catch (const Error& error) {
    if (driver.volume.health().failed()) {
      throw;
    }
    driver.oracle.drop_snapshot(wanted.name);
    if (error.code() != ENOSPC ||
        driver.volume.space().available_blocks > driver.volume.totals().capacity_blocks / 32) {
      throw;
    }
    driver.tally.note("refused snapshot");
    return;
  }
  if (driver.random.chance(0.3)) {
    while (driver.volume.advance_checkpoint()) {
    }
    driver.oracle.acknowledge_all();
  }
}

void delete_snapshot(Driver& driver) {
  if (const std::optional<ModelSnapshot> snapshot = pick_snapshot(driver)) {
    driver.oracle.doom_snapshot(snapshot->name);
    driver.volume.snapshots().remove(snapshot->name);
    driver.oracle.drop_snapshot(snapshot->name);
    driver.oracle.acknowledge_all();
  }
}

void roll_back(Driver& driver) {
  const std::optional<ModelSnapshot> target = pick_snapshot(driver);
  if (!target) {
    return;
  }
  driver.close_all_files();
  Oracle& oracle = driver.oracle;
  std::vector<std::string> later;
  for (auto each = oracle.snapshots().rbegin(); each->name != target->name; ++each) {
    oracle.doom_snapshot(later.emplace_back(each->name));
  }
  oracle.next() = target->files;
  driver.volume.snapshots().roll_back(target->name);
  for (const std::string& name : later) {
    oracle.drop_snapshot(name);
  }
  oracle.acknowledge_all();
  driver.look_up_inodes();
}

// Through this mount's caches, which a crash would not show.
void read_snapshot(Driver& driver) {
  if (const std::optional<ModelSnapshot> snapshot = pick_snapshot(driver)) {
    snapshot->require_fit(look_at_snapshot(driver.volume, snapshot->name));
  }
}

}  // namespace tracklfs::test::actions
