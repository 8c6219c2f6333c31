#include "crash_simulator/actions.hpp"

namespace tracklfs::test::actions {
namespace {

constexpr size_t kMostSnapshots = 4;

std::optional<ModelSnapshot> pick_snapshot(Driver& driver) {
  const std::vector<ModelSnapshot>& all = driver.oracle.snapshots();
  return all.empty() ? std::nullopt : std::optional(all[driver.random.below(all.size())]);
}

void roll_back_to(Driver& driver, const ModelSnapshot& target) {
  driver.doing = "roll back";
  driver.close_all_files();
  Oracle& oracle = driver.oracle;
  std::vector<std::string> later;
  for (auto each = oracle.snapshots().rbegin(); each->name != target.name; ++each) {
    oracle.doom_snapshot(later.emplace_back(each->name));
  }
  oracle.next() = target.files;
  driver.volume.snapshots().roll_back(target.name);
  for (const std::string& name : later) {
    oracle.drop_snapshot(name);
  }
  oracle.acknowledge_all();
  driver.look_up_inodes();
}

// Checkpoints and cleaning come between its frames.
void receive_from(Driver& driver, std::string_view stream) {
  const auto source = [&](MutableBytes out) {
    const std::string_view part = stream.substr(0, out.size());
    copy_bytes(out, text_bytes(part));
    stream.remove_prefix(part.size());
    return part.size();
  };
  driver.volume.streams().receive(source, [&](uint64_t, uint64_t) {
    if (driver.random.chance(0.1)) {
      driver.random.chance(0.5) ? driver.volume.advance_checkpoint() : driver.housekeeper.step();
    }
    return true;
  });
}

}  // namespace

// Mostly it leaves the checkpoint under way, so that operations and commits come between its
// stages.
void create_snapshot(Driver& driver) {
  if (driver.oracle.snapshots().size() == kMostSnapshots) {
    delete_snapshot(driver);
  }
  const NewSnapshot wanted{fmt::format("{:x}", driver.random.next()), false,
                           random_uuid([&] { return driver.random.next(); })};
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
  if (const std::optional<ModelSnapshot> target = pick_snapshot(driver)) {
    roll_back_to(driver, *target);
  }
}

// The volume is its own source: it sends its newest snapshot, and rolls back to the stream's base.
void receive(Driver& driver) {
  Oracle& oracle = driver.oracle;
  if (oracle.snapshots().size() < 2) {
    return;
  }
  const ModelSnapshot sent = oracle.snapshots().back();
  const ModelSnapshot base = oracle.snapshots()[driver.random.below(oracle.snapshots().size() - 1)];
  std::string stream;
  driver.volume.streams().send(sent.name, base.name,
                               [&](Bytes bytes) { stream += as_text(bytes); });
  roll_back_to(driver, base);

  const bool truncated = driver.random.chance(0.3);
  driver.doing = truncated ? "receive that fails" : "receive";
  if (truncated) {
    stream.resize(driver.random.between(stream.size() / 2, stream.size() - 1));
  } else {
    oracle.next() = sent.files;
    oracle.add_snapshot(sent.name);
  }
  try {
    receive_from(driver, stream);
  } catch (const Error& error) {
    if (driver.volume.health().failed()) {
      throw;
    }
    if (!truncated) {
      oracle.retract();
      oracle.drop_snapshot(sent.name);
    }
    if (error.code() != ENOSPC && (!truncated || error.code() != EBADMSG)) {
      throw;
    }
    return;
  }
  oracle.acknowledge_all();
  oracle.acknowledge_snapshots();
  driver.look_up_inodes();
  driver.tally.note("received");
}

// Through this mount's caches, which a crash would not show.
void read_snapshot(Driver& driver) {
  if (const std::optional<ModelSnapshot> snapshot = pick_snapshot(driver)) {
    snapshot->require_fit(look_at_snapshot(driver.volume, snapshot->name));
  }
}

}  // namespace tracklfs::test::actions
