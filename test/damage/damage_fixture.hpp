#pragma once

#include <gtest/gtest.h>

#include <algorithm>

#include "base/log.hpp"
#include "check/repair.hpp"
#include "cli/process.hpp"
#include "lfs/test_volume.hpp"
#include "specimen/specimen.hpp"
#include "support/fallible_drive.hpp"

namespace tracklfs::test {

// A copy of a specimen on a drive that can go wrong. It keeps what the volume logs.
class DamageFixture : public testing::Test {
 protected:
  DamageFixture() { start_from(Specimen::clean()); }
  ~DamageFixture() override { set_log_sink(earlier_sink_); }

  void start_from(const Specimen& chosen) {
    specimen = &chosen;
    drive = std::make_unique<FallibleDrive>(chosen.image);
    drive->choose_fates([this](const IoRequest& request) { return fate_of(request); });
    bad_sectors.clear();
    logged.clear();
  }

  void edit_sectors(Extent extent, const std::function<void(MutableBytes)>& edit) const {
    AlignedBuffer buffer(extent.bytes());
    drive->contents().peek(byte_offset(extent.start), buffer.bytes());
    edit(buffer.bytes());
    drive->write_durably(extent.start, buffer.bytes());
  }
  void flip_bit(Sector sector) const {
    edit_sectors({sector, 1}, [](MutableBytes bytes) { bytes[100] ^= std::byte{4}; });
  }
  void flip_bit(const LiveBlock& block) const { flip_bit(block.pointer.sector()); }

  CheckReport check() { return check_volume(*drive, clock, kForChecking); }

  // Returns what it found. The volume must pass a second check.
  CheckReport repair() {
    const RepairReport report = repair_volume(*drive, clock, kForChecking);
    EXPECT_EQ(report.remaining.text(), "") << "after finding:\n" << report.found.text();
    EXPECT_EQ(check().text(), "");
    return report.found;
  }

  static bool is_same(const Sighting& seen, const Sighting& truth) {
    return seen.whole && seen.stat.mode == truth.stat.mode && seen.digests == truth.digests &&
           (S_ISDIR(seen.stat.mode) || seen.stat.size == truth.stat.size) &&
           seen.symlink_target == truth.symlink_target && seen.xattrs == truth.xattrs;
  }

  // The specimen's paths that are missing, or do not give all that they held.
  Words harmed_paths(const Sightings& seen) const {
    Words harmed;
    for (const auto& [path, truth] : specimen->sightings) {
      if (!seen.contains(path) || !is_same(seen.at(path), truth)) {
        harmed.push_back(path);
      }
    }
    return harmed;
  }
  Words harmed_paths() const { return harmed_paths(look_at_damaged(*drive)); }

  // Whatever could be read, under whatever name, is what the specimen's file held there.
  void expect_no_wrong_byte(const Sightings& seen) const {
    for (const auto& [path, sighting] : seen) {
      const Stat& stat = sighting.stat;
      if (S_ISDIR(stat.mode) || stat.uid == kLaterOwner || path.ends_with(".unverified")) {
        continue;
      }
      const auto truth = std::ranges::find_if(specimen->sightings, [&stat](const auto& entry) {
        return entry.second.stat.inode == stat.inode;
      });
      ASSERT_NE(truth, specimen->sightings.end()) << path << " has come from nowhere";
      EXPECT_TRUE(is_part_of(sighting, truth->second)) << path << " has wrong contents";
    }
  }

  const Specimen* specimen = nullptr;
  VirtualClock clock;
  std::unique_ptr<FallibleDrive> drive;
  std::vector<Sector> bad_sectors;  // reading one fails until it has been written
  std::string logged;

 private:
  bool is_part_of(const Sighting& seen, const Sighting& truth) const {
    const auto digest_at = [](const Sighting& file, BlockIndex index) {
      return file.digests.contains(index) ? file.digests.at(index) : 0;
    };
    const auto is_right = [&](const auto& block) {
      const uint32_t digest = digest_at(seen, block.first);
      return digest == digest_at(truth, block.first) || digest == kUnreadable ||
             (digest == 0 && (!seen.whole || byte_offset(block.first) >= seen.stat.size));
    };
    const bool may_be_shorter = !specimen->commits.empty();
    return std::ranges::all_of(seen.digests, is_right) &&
           std::ranges::all_of(truth.digests, is_right) &&
           (seen.stat.size == truth.stat.size ||
            (may_be_shorter && seen.stat.size < truth.stat.size)) &&
           (seen.symlink_target == truth.symlink_target || !seen.whole) &&
           (seen.xattrs == truth.xattrs || seen.xattrs.empty());
  }

  FallibleDrive::Fate fate_of(const IoRequest& request) {
    const auto is_touched = [&](Sector sector) { return request.extent().contains(sector); };
    if (request.kind == IoRequest::Kind::kWrite) {
      std::erase_if(bad_sectors, is_touched);
    }
    return std::ranges::any_of(bad_sectors, is_touched) ? FallibleDrive::Fate::kFailed
                                                        : FallibleDrive::Fate::kDone;
  }

  LogSink earlier_sink_ = set_log_sink(
      [this](Severity, std::string_view message) { logged += fmt::format("{}\n", message); });
};

inline testing::AssertionResult mentions(const std::string& text, std::string_view wanted) {
  return testing::AssertionResult(text.find(wanted) != std::string::npos) << "it says: " << text;
}

}  // namespace tracklfs::test
