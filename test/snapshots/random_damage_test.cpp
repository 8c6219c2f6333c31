// Random damage to a volume with a random history of snapshots, and life after its repair.
#include "check/salvage.hpp"
#include "cleaner/cleaner.hpp"
#include "damage/live_damage.hpp"
#include "snapshots/tree_model.hpp"
#include "support/sample_data.hpp"

namespace tracklfs::test {
namespace {

class SnapshotRepair : public LiveDamage {
 protected:
  // Files that have lost blocks may refuse a change.
  void churn() {
    for (unsigned change = 0; change < 20; ++change) {
      error_from([&] {
        change_at_random(*disk, random, 2000 * kKiB,
                         disk->setup.volume.compression.is_on() ? assorted_text : random_text);
      });
    }
    disk->catch_up();
    if (random.chance(0.5)) {
      disk->housekeeper->cleaner().clean(0.95, {});
    }
  }

  void make_history() {
    models.clear();
    for (unsigned number = 0; number < 4; ++number) {
      churn();
      const std::string name = fmt::format("s{}", number);
      models[name] = read_tree(*disk);
      (*disk)->snapshots().create({name});
    }
    churn();
    random.chance(0.3) ? (*disk)->syncer().sync_all() : (*disk)->close();
  }

  // Metadata is a small part of the volume, and the more interesting one.
  void damage() {
    std::vector<Sector> data;
    std::vector<Sector> metadata;
    for (const SegmentEntry& segment : disk->segments()) {
      for (const Summary& summary :
           find_summaries(disk->memory, (*disk)->superblock(), segment.extent())) {
        for (const Summary::Entry& entry : summary.entries) {
          if (const auto block = disk->parts().store.transact([&](const Transaction& tx) {
                return find_listed(tx, entry, summary.generation);
              })) {
            (block->content == Content::kData ? data : metadata).push_back(entry.extent.start);
          }
        }
      }
    }
    for (const auto* places : {&data, &metadata, &metadata}) {
      const Sector place = (*places)[random.below(places->size())];
      for (const Sector copy : {place, (*disk)->twins().twin_of(place).value_or(place)}) {
        zero_sectors(disk->memory, {copy, kSectorsPerBlock});
      }
    }
  }

  // Returns what the repair found, and leaves the volume as a power cut during it would.
  std::string repair_until_a_power_cut() {
    FallibleDrive drive(disk->memory);
    std::vector<std::unique_ptr<FallibleDrive>> states;
    states.push_back(drive.after_power_cut(random));
    drive.observe_writes(
        [&](const IoRequest&) { states.push_back(drive.after_power_cut(random)); });
    const CheckReport found = repair(drive);
    const MemoryDevice& left = states.at(random.below(states.size()))->contents();
    disk->memory.discard(left.info().whole());
    for (const Extent extent : left.stored_extents()) {
      std::vector<std::byte> bytes(extent.bytes());
      left.peek(byte_offset(extent.start), bytes);
      disk->memory.poke(byte_offset(extent.start), bytes);
    }
    return found.text();
  }

  void expect_sound() {
    for (const auto& [name, model] : models) {
      EXPECT_TRUE(read_tree(*disk, (*disk)->snapshots().find(name).root) == model) << name;
    }
    disk->remount();
    EXPECT_EQ(check_volume(disk->memory, clock, kForChecking).text(), "");
  }

  std::optional<TestVolume> disk;
  std::map<std::string, TreeContents> models;
};

TEST_F(SnapshotRepair, ThoseThatItDoesNotNameStayWhole) {
  const uint64_t seeds = std::getenv("TRACKLFS_FULL") != nullptr ? 200 : 6;
  for (uint64_t seed = 1; seed <= seeds; ++seed) {
    SCOPED_TRACE(seed);
    random = Random(seed);
    TestSetup setup{.format = seed % 2 == 0 ? first_format() : FormatOptions{.seed = 1}};
    if ((seed - 1) % 6 >= 4) {
      setup.volume.compression = {Compression::Method::kLz4};
    }
    disk.emplace(setup);
    make_history();
    damage();
    const std::string found = repair_until_a_power_cut();
    SCOPED_TRACE(found);
    repair(disk->memory);
    disk->mount();
    std::erase_if(models, [&](const auto& model) {
      return mentions(found, "/.snapshots/" + model.first) ||
             mentions(found, "the snapshot table is damaged");
    });
    expect_sound();
    for (std::vector<SnapshotInfo> all; !(all = (*disk)->snapshots().list()).empty();) {
      const std::string name = all[random.below(all.size())].name;
      (*disk)->snapshots().remove(name);
      models.erase(name);
      churn();
      expect_sound();
    }
    EXPECT_EQ(sharing_of(*disk).held_blocks, 0);
  }
}

}  // namespace
}  // namespace tracklfs::test
