#include "damage/damage_fixture.hpp"
#include "lfs/io/fixed_area.hpp"
#include "support/effort.hpp"

namespace tracklfs::test {
namespace {

class DamagedImages : public DamageFixture, public testing::WithParamInterface<uint64_t> {
 protected:
  void try_seed(uint64_t seed) {
    Random random(seed);
    const Specimen& crashed = seed % 4 == 1 ? Specimen::crashed() : Specimen::twinned();
    start_from(seed % 2 == 0 ? Specimen::clean() : crashed);
    last_commit_hit_ = false;
    for (uint64_t count = random.chance(0.1) ? 20 : random.between(1, 3); count > 0; --count) {
      damage(choose_place(random), random);
    }
    leave_something_to_start_from();

    Sightings before = look_at_damaged(*drive);
    before.erase("/recent/brief");  // damage can keep a read-only mount from replaying its removal
    expect_no_wrong_byte(before);
    bool noticed_before_use = false;
    if (random.chance(0.25)) {
      noticed_before_use = !check().clean();  // a mount mends what has a second copy
      use_volume(*drive);
    }
    const CheckReport found = repair();
    noticed += noticed_before_use || !found.clean() ? 1 : 0;

    Volume volume(*drive, clock, kForWriting);
    const Sightings after = look_at(volume, true);
    expect_no_wrong_byte(after);
    for (const std::string& path : harmed_paths(after)) {
      EXPECT_TRUE(is_accounted_for(path, found)) << path << " is not among:\n" << found.text();
    }
  }

  uint64_t noticed = 0;

 private:
  // Most of a volume is unused, so this aims at what matters.
  Extent choose_place(Random& random) const {
    const auto any_of = [&](const auto& places) { return places[random.below(places.size())]; };
    const uint64_t draw = random.below(100);
    if (draw < 6) {
      return {any_of(kSuperblockSectors), kSectorsPerBlock};
    }
    if (draw < 20) {
      return {any_of(kCheckpointSectors), kSectorsPerBlock};
    }
    if (draw < 28) {
      return {any_of(specimen->segments).start, 1};
    }
    if (draw < 36 && !specimen->commits.empty()) {
      return any_of(specimen->commits).extent;
    }
    if (draw < 50) {
      const Extent used = any_of(specimen->image.stored_extents());
      return {used.start + random.below(used.sectors), random.between(1, 200)};
    }
    LiveBlock block = any_of(specimen->blocks);
    while (draw < 88 && block.content == Content::kData) {
      block = any_of(specimen->blocks);
    }
    return block.pointer.extent();
  }

  void damage(Extent place, Random& random) {
    last_commit_hit_ |=
        !specimen->commits.empty() && place.overlaps(specimen->commits.back().extent);
    const uint64_t kind = random.below(5);
    if (kind == 0) {
      bad_sectors.push_back(place.start + random.below(place.sectors));
      return;
    }
    edit_sectors(place, [&](MutableBytes bytes) {
      if (kind == 1) {
        bytes[random.below(bytes.size())] ^= std::byte{1} << random.below(8);
      } else if (kind == 2) {
        zero_bytes(bytes);
      } else if (kind == 3) {
        random.fill(bytes);
      } else {
        specimen->image.peek(byte_offset(choose_place(random).start), bytes);
      }
    });
  }

  // Without any superblock, or any copy of the latest checkpoint, there is no more to be had.
  void leave_something_to_start_from() {
    const auto restore = [this](Sector sector) {
      edit_sectors({sector, kSectorsPerBlock},
                   [&](MutableBytes bytes) { specimen->image.peek(byte_offset(sector), bytes); });
    };
    if (const auto [first, second] = read_superblocks(*drive); !first && !second) {
      restore(kSuperblockSectors[1]);
    }
    if (const auto [first, second] = read_checkpoints(*drive, specimen->super); !first && !second) {
      restore({specimen->checkpoint.log_copy});
    }
  }

  // By one of its names, or by a directory above it. What the journal lost has no name.
  bool is_accounted_for(const std::string& path, const CheckReport& found) const {
    const auto covers = [&](const Finding& finding) {
      const auto named = specimen->sightings.find(finding.path);
      return finding.loss &&
             (finding.path == "/" ||
              (!finding.path.empty() && path.starts_with(finding.path + "/")) ||
              finding.path.ends_with(fmt::format("/#{}", specimen->inode(path).value)) ||
              (named != specimen->sightings.end() && !finding.path.empty() &&
               named->second.stat.inode == specimen->inode(path)) ||
              (is_journalled(path) && finding.what.find("journal") != std::string::npos));
    };
    // A damaged last commit cannot be told from one that a power cut tore.
    return std::ranges::any_of(found.findings, covers) || (last_commit_hit_ && is_journalled(path));
  }

  static bool is_journalled(const std::string& path) {
    return path.starts_with("/recent") || path == "/home/big";
  }

  bool last_commit_hit_ = false;
};

constexpr uint64_t kSeedsPerTest = 250;
constexpr uint64_t kImagesPerTest = trials(kSeedsPerTest);

TEST_P(DamagedImages, GiveNoWrongByteAndAreCleanAfterARepairThatNamesItsLosses) {
  for (uint64_t seed = GetParam(); seed < GetParam() + kImagesPerTest && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    EXPECT_NO_THROW(try_seed(seed));
  }
  EXPECT_GE(noticed, kImagesPerTest * 9 / 10);
}

INSTANTIATE_TEST_SUITE_P(FromSeed, DamagedImages,
                         testing::Range(uint64_t{0}, uint64_t{1000}, kSeedsPerTest),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace tracklfs::test
