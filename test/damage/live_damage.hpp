#pragma once

#include "damage/damage_fixture.hpp"
#include "lfs/tables/owner.hpp"

namespace tracklfs::test {

// The format of release 1: no twins, and no far superblocks.
inline FormatOptions first_format(uint64_t seed = 1) {
  FormatOptions options{.far_superblocks = false, .seed = seed};
  options.twins = false;
  return options;
}

inline void zero_sectors(MemoryDevice& image, Extent extent) {
  image.poke(byte_offset(extent.start), std::vector<std::byte>(extent.bytes()));
}

inline Pointer pointer_to(Volume& volume, const Owner& owner) {
  return parts_for_testing(volume).store.transact(
      [&](const Transaction& tx) { return find_pointer(tx, tx.live(), owner); });
}

inline Owner owner_in_file(Volume& volume, InodeNumber file, unsigned level, uint64_t index = 0) {
  return {TreeKind::kContents, file, volume.inodes().stat(file).incarnation, level, {index}};
}

// For volumes that a test builds, and then damages. It keeps the log quiet.
class LiveDamage : public testing::Test {
 protected:
  ~LiveDamage() override { set_log_sink(earlier_sink_); }

  // Returns what it found. The volume must pass the check that ends a repair.
  CheckReport repair(BlockDevice& device) {
    const RepairReport report = repair_volume(device, clock, kForChecking);
    EXPECT_EQ(report.remaining.text(), "") << "after finding:\n" << report.found.text();
    return report.found;
  }

  // The paths that are missing, or differ in anything.
  static Words changed_paths(const Sightings& truth, const Sightings& seen) {
    Words changed;
    for (const auto& [path, before] : truth) {
      const auto after = seen.find(path);
      if (after == seen.end() || !is_same_but_for_data(before, after->second) ||
          !after->second.whole || after->second.digests != before.digests) {
        changed.push_back(path);
      }
    }
    return changed;
  }

  static bool is_same_but_for_data(const Sighting& left, const Sighting& right) {
    return left.stat.inode == right.stat.inode && left.stat.mode == right.stat.mode &&
           (S_ISDIR(left.stat.mode) || left.stat.size == right.stat.size) &&
           left.symlink_target == right.symlink_target && left.xattrs == right.xattrs;
  }

  VirtualClock clock;
  Random random{1};

 private:
  LogSink earlier_sink_ = set_log_sink([](Severity, std::string_view) {});
};

}  // namespace tracklfs::test
