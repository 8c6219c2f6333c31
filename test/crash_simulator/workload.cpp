#include "crash_simulator/workload.hpp"

#include "crash_simulator/actions.hpp"

namespace tracklfs::test {
namespace {

constexpr uint64_t kBlocksKeptFree = 2 * kMaxWriteBlocks + 64;
constexpr size_t kMaxNames = 120;

struct Action {
  std::string_view name;
  unsigned weight;
  bool takes_space;
  void (*run)(Driver&);
};

constexpr Action kDeletingASnapshot{"delete snapshot", 2, false, actions::delete_snapshot};
constexpr auto kSnapshotActions = std::to_array<Action>({
    {"create snapshot", 12, false, actions::create_snapshot},
    kDeletingASnapshot,
    {"roll back", 2, false, actions::roll_back},
    {"receive", 4, false, actions::receive},
    {"read snapshot", 1, false, actions::read_snapshot},
    {"clean", 6, false, actions::clean},
});

constexpr auto kCompressionActions = std::to_array<Action>({
    {"change compression", 1, false, actions::change_compression},
    {"rewrite", 2, false, actions::rewrite},
});

void run_action(Driver& driver, const Action& action) {
  driver.doing = action.name;
  try {
    action.run(driver);
  } catch (const Driver::OutOfSpace&) {
    return;
  }
}

// A file without a name holds the space meanwhile, so a crash gives it back.
void run_out_of_space(Driver& driver) {
  static constexpr auto kAttempts = std::to_array<Action>({
      {"write", 0, true, actions::write},
      {"overwrite", 0, true, actions::overwrite},
      {"create", 0, true, actions::create},
      {"fallocate", 0, true, actions::allocate},
      {"set attributes", 0, true, actions::change_attributes},
      {"fsync", 0, false, actions::sync_file},
  });
  Random& random = driver.random;
  const Model::Id ballast = driver.create_at("", S_IFREG);
  const uint64_t available = driver.volume.space().available_blocks;
  if (available > 0) {
    driver.volume.files().reserve(driver.inode_of(ballast), 0, available * kBlockBytes, true);
  }
  for (unsigned count = 0; count < 10; ++count) {
    run_action(driver, kAttempts[random.chance(0.5) ? 0 : random.below(kAttempts.size())]);
  }
  if (!driver.oracle.snapshots().empty() && random.chance(0.5)) {
    run_action(driver, kDeletingASnapshot);
    driver.tally.note("snapshot deleted from a full volume");
  }
  driver.close_all_files();
}

constexpr auto kActions = std::to_array<Action>({
    {"create", 50, true, actions::create},
    {"create many", 3, true, actions::create_many},
    {"create unnamed", 10, true, actions::create_unnamed},
    {"replace", 25, true, actions::replace_file},
    {"link", 20, true, actions::link},
    {"unlink", 40, false, actions::unlink},
    {"close", 10, false, actions::close_file},
    {"rename", 50, false, actions::rename},
    {"write", 150, true, actions::write},
    {"overwrite", 200, true, actions::overwrite},
    {"truncate", 25, false, actions::truncate},
    {"fallocate", 25, true, actions::allocate},
    {"punch", 20, false, actions::punch},
    {"set attributes", 40, true, actions::change_attributes},
    {"fsync", 120, false, actions::sync_file},
    {"sync", 15, false, actions::sync_all},
    {"read", 10, false, actions::read_repeatedly},
    {"keep house", 120, false, actions::keep_house},
    {"wait", 10, false, actions::wait_for_commit},
    {"checkpoint", 6, false, actions::checkpoint},
    {"stage of a checkpoint", 10, false, actions::advance_checkpoint},
    {"run out of space", 4, false, run_out_of_space},
    {"clean", 5, false, actions::clean},
    {"defragment", 3, false, actions::defragment},
    {"align", 3, false, actions::align},
    {"trim", 3, false, actions::trim},
    {"remount", 2, false, actions::remount},
});

const Action& draw_action(std::span<const Action> choices, Random& random) {
  unsigned total = 0;
  for (const Action& action : choices) {
    total += action.weight;
  }
  const Action* action = choices.data();
  for (uint64_t draw = random.below(total); draw >= action->weight; ++action) {
    draw -= action->weight;
  }
  return *action;
}

}  // namespace

void Workload::step() {
  Random& random = driver_.random;
  if (!driver_.volume.checkpoint_is_under_way()) {
    driver_.oracle.acknowledge_snapshots();
  } else if (random.chance(0.2)) {
    run_action(driver_, {"stage of a checkpoint", 0, false, actions::advance_checkpoint});
    return;
  }
  if (takes_snapshots_ && random.chance(0.08)) {
    run_action(driver_, draw_action(kSnapshotActions, random));
    return;
  }
  if (driver_.writes_text && random.chance(0.03)) {
    run_action(driver_, draw_action(kCompressionActions, random));
    return;
  }
  const Action& action = draw_action(kActions, random);
  const bool crowded = driver_.volume.space().available_blocks < kBlocksKeptFree ||
                       (driver_.model().names().size() > kMaxNames && random.chance(0.5));
  action.takes_space&& crowded ? make_space() : run_action(driver_, action);
}

void Workload::make_space() {
  Random& random = driver_.random;
  if (!driver_.oracle.snapshots().empty() && random.chance(0.2)) {
    run_action(driver_, kDeletingASnapshot);
    return;
  }
  const bool unlinks = !driver_.has_open_files() || random.chance(0.7);
  run_action(driver_, {"make space", 0, false, unlinks ? actions::unlink : actions::close_file});
}

void Workload::fill(uint64_t spare_blocks) {
  driver_.doing = "fill";
  const auto has_room = [&] {
    return driver_.volume.space().available_blocks > spare_blocks + kMaxWriteBlocks;
  };
  // Compressing gives space back.
  do {
    while (has_room()) {
      driver_.write(driver_.create_at(driver_.fresh_path(), S_IFREG), 0,
                    driver_.random.between(8, kMaxWriteBlocks) * kBlockBytes);
    }
    actions::sync_all(driver_);
  } while (has_room());
}

}  // namespace tracklfs::test
