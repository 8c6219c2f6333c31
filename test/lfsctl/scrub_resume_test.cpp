#include "check/scrub_history.hpp"
#include "check/scrub_pacer.hpp"
#include "control/admin.hpp"
#include "lfs/test_volume.hpp"
#include "lfsctl/fixture.hpp"
#include "raid/array_rig.hpp"

namespace tracklfs::test {
namespace {

// A volume with the smallest cache, so that its one file takes a scrub several batches.
class ResumedScrub : public ArrayRig {
 protected:
  static constexpr uint64_t kFileBlocks = 56 * kMiB / kBlockBytes;

  void start_on(BlockDevice& chosen) {
    drive_ = &chosen;
    format_volume(chosen, clock, {.seed = 1});
    mount();
    const auto made = volume->names().create(kRootInode, "file", {.mode = S_IFREG | 0644});
    file = {TreeKind::kContents, made.inode, made.incarnation};
    const std::string megabyte = seeded_text(1, kMiB);
    for (uint64_t offset = 0; offset < kFileBlocks * kBlockBytes; offset += kMiB) {
      volume->files().write(file.inode, offset, std::as_bytes(std::span(megabyte)));
    }
  }

  // What came before ends as in a crash.
  void mount() {
    housekeeper_.reset();
    volume.emplace(*drive_, clock, VolumeOptions{.cache_bytes = 4 * kMiB, .seed = 1});
    housekeeper_.emplace(*volume, CleanerOptions{});
  }

  Json run(const std::string& command, const Json& arguments = Json::object(),
           const Progress& progress = {}) {
    return admin_commands({.device = *drive_,
                           .volume = [this]() -> Volume& { return *volume; },
                           .housekeeper = [this]() -> Housekeeper& { return *housekeeper_; }})
        .at(command)(arguments, progress);
  }

  // Returns the first block that the bookmark does not cover.
  uint64_t interrupt_near_the_end() {
    const auto before_the_end = [](uint64_t done, uint64_t) { return done < kFileBlocks - 100; };
    EXPECT_EQ(error_from([&] { run("scrub", Json::object(), before_the_end); }), EINTR);
    mount();
    return scrub_history(*volume).unfinished.block;
  }

  Sector sector_of(uint64_t block) {
    Owner owner = file;
    owner.index = BlockIndex{block};
    return volume->relocator().find(owner).value().location.start();
  }

  VirtualClock clock;
  TestDrive single{"single", 96 * kMiB};
  std::optional<Volume> volume;
  Owner file;

 private:
  BlockDevice* drive_ = nullptr;
  std::optional<Housekeeper> housekeeper_;
};

TEST_F(ResumedScrub, ReadsOnlyTheRestWhateverSnapshotsHaveComeSince) {
  start_on(single);
  const uint64_t next = interrupt_near_the_end();
  ASSERT_GT(next, kFileBlocks / 2);
  ASSERT_LT(next, kFileBlocks);
  EXPECT_TRUE(run("health").at("last_scrub").is_null());
  EXPECT_GT(run("health").at("unfinished_scrub").at("checked_bytes"), 28 * kMiB);

  volume->snapshots().create({.name = "since"});
  single.corrupt(sector_of(next - 1));
  single.corrupt(sector_of(next));
  const Json resumed = run("scrub");
  EXPECT_EQ(resumed.at("resumed"), true);
  EXPECT_GE(resumed.at("checked_bytes"), kFileBlocks * kBlockBytes);
  EXPECT_EQ(resumed.at("findings").at(0).at("problem"),
            fmt::format("damaged blocks: 1, the first at byte {}", next * kBlockBytes));

  mount();
  EXPECT_EQ(run("health").at("last_scrub").at("findings"), 2) << "the file, and the snapshot's";
  EXPECT_TRUE(run("health").at("unfinished_scrub").is_null());
  EXPECT_EQ(run("scrub").at("resumed"), false);
  EXPECT_EQ(volume->health().damaged_blocks(), 2U);
}

TEST_F(ResumedScrub, NeverPassesOverDamageThatIsKnownOrOverWhatWasCheckedLongAgo) {
  start_on(single);
  interrupt_near_the_end();
  clock.sleep_for(std::chrono::days(31));
  EXPECT_EQ(run("scrub").at("resumed"), false);

  interrupt_near_the_end();
  single.corrupt(sector_of(5));
  mount();
  std::array<std::byte, kBlockBytes> block{};
  EXPECT_EQ(error_from([&] { volume->files().read(file.inode, 5 * kBlockBytes, block); }), EIO);
  EXPECT_EQ(run("scrub").at("clean"), false);

  volume->health().forget_damage();
  EXPECT_EQ(interrupt_near_the_end(), 0U);
}

TEST_F(ResumedScrub, DoesNotMakeRotFinalByRewritingParityOverIt) {
  create(7);
  array->set_repairing(true);
  start_on(*array);
  const auto [member, sector] = place_of(sector_of(interrupt_near_the_end() - 1));
  drives[member]->corrupt(sector);
  EXPECT_EQ(run("scrub").at("repaired_blocks"), 1);
  EXPECT_EQ(run("scrub", {{"restart", true}}).at("clean"), true);
}

TEST(ScrubPacing, LeavesThreeQuartersOfTheTimeToProgramsOnlyWhileTheyUseTheDisk) {
  using namespace std::chrono_literals;
  const auto share_of_scrub = [](bool programs_are_busy, unsigned own_read_every) {
    VirtualClock clock;
    TimePoint own_read;
    ScrubPacer pacer(clock, [&] { return programs_are_busy ? clock.now() : own_read; });
    const TimePoint start = clock.now();
    for (unsigned read = 1; read <= 1000; ++read) {
      clock.sleep_for(10ms);
      own_read = read % own_read_every == 0 ? clock.now() : own_read;
      pacer.give_way();
    }
    return 10 / to_seconds(clock.now() - start);
  };
  EXPECT_DOUBLE_EQ(share_of_scrub(false, 2000), 1);
  EXPECT_GT(share_of_scrub(false, 127), 0.98);
  EXPECT_NEAR(share_of_scrub(true, 127), 0.25, 0.01);
}

}  // namespace
}  // namespace tracklfs::test
