#include "cleaner/cleaner.hpp"

#include <unistd.h>

#include <fstream>
#include <thread>

#include "cleaner/workloads.hpp"

namespace tracklfs::test {
namespace {

const TestSetup kMidSized{.device_bytes = 64 * kMiB,
                          .format = {.segment_bytes = 64 * kKiB, .seed = 1},
                          .volume = {.cache_bytes = 2 * kMiB, .seed = 1}};

double steady_amplification(const CleanerOptions& options, double hot_share) {
  TestSetup setup = kMidSized;
  setup.cleaner = options;
  TestVolume disk(setup);
  StampedFile file(disk, 0.75);
  file.overwrite_at_random(3, hot_share);
  const double amplification = file.overwrite_at_random(1, hot_share).write_amplification;
  disk.remount();
  EXPECT_TRUE(file.is_all_right());
  return amplification;
}

TEST(Cleaner, SeparatingByLifetimeBeatsOneGreedyHead) {
  const double amplification = steady_amplification({}, 0.9);
  EXPECT_LT(amplification, 2.0);
  EXPECT_LT(amplification, 0.7 * steady_amplification({.policy = "greedy", .heads = 1}, 0.9));
}

TEST(Cleaner, BeginsLateButHoldsNoWriteUpForLong) {
  TestVolume disk(kMidSized);
  StampedFile file(disk, 0.75);
  file.overwrite_at_random(1, 0.9);
  const auto cleaned = [&] { return disk->meter().totals().cleaned_segments.value(); };
  Random random(5);
  int64_t lowest_due = INT64_MAX;
  int64_t highest_due = 0;
  uint64_t longest_wait = 0;
  for (uint64_t count = 0; count < file.blocks() / 4; ++count) {
    const uint64_t cleaned_before = cleaned();
    file.overwrite(random.below(file.blocks()));
    longest_wait = std::max(longest_wait, cleaned() - cleaned_before);
    const Space::Watermarks marks = disk->segments().space().watermarks;
    lowest_due = std::min(lowest_due, marks.pace_bulk - marks.bulk_reserve);
    highest_due = std::max(highest_due, marks.pace_bulk - marks.bulk_reserve);
  }
  EXPECT_LT(lowest_due, highest_due * 4 / 5);
  EXPECT_GE(lowest_due, highest_due * 2 / 5);
  EXPECT_LE(longest_wait, 32U) << "segments, though the victims have become fuller";
}

TEST(Cleaner, AFullVolumeTakesOverwrites) {
  TestVolume disk;
  StampedFile file(disk, "full", disk->space().available_blocks);
  file.overwrite_at_random(2);
  disk.remount();
  EXPECT_TRUE(file.is_all_right());
}

TEST(Cleaner, FreesEmptySegmentsWithoutReadingThem) {
  TestVolume disk;
  for (int round = 0; round < 5; ++round) {
    const StampedFile file(disk, "big", disk->space().available_blocks * 3 / 4);
    disk->names().unlink(kRootInode, "big");
  }
  EXPECT_LT(disk.cost().cleaner_read_bytes, disk.cost().user_bytes / 100);
}

TEST(Cleaner, ReadsOnlyTheLiveBlocksOfNearlyEmptySegments) {
  TestVolume disk({.device_bytes = 64 * kMiB, .format = {.segment_bytes = 512 * kKiB}});
  StampedFile file(disk, "sparse", 4096);
  disk->checkpoint(CheckpointReason::kRequest);
  for (uint64_t index = 0; index < file.blocks(); index += 128) {
    disk->files().punch_hole(file.inode(), (index + 1) * kBlockBytes, 127 * kBlockBytes);
  }
  disk.remount();
  EXPECT_GE(disk.housekeeper->cleaner().clean(0.5).cleaned_segments, 30U);
  EXPECT_LT(disk.cost().cleaner_read_bytes, kMiB);
  EXPECT_TRUE(file.is_right(128));
}

TEST(Cleaner, UsesIdleTimeAndComesToRest) {
  TestVolume disk(kMidSized);
  StampedFile file(disk, 0.7);
  file.overwrite_at_random(1);
  disk.catch_up();
  const uint64_t available = disk->space().available_blocks;
  const CostTotals busy = disk.cost();
  disk.housekeeper->rest();
  EXPECT_GT(disk.cost().cleaned_segments, busy.cleaned_segments);
  EXPECT_EQ(disk->space().available_blocks, available);

  const uint64_t written = write_cost_of(disk.cost()).device_written_bytes;
  disk.clock.sleep_for(std::chrono::hours(1));
  disk->syncer().sync_all();
  EXPECT_FALSE(disk.housekeeper->step());
  EXPECT_EQ(write_cost_of(disk.cost()).device_written_bytes, written);
}

TEST(Cleaner, LeavesADamagedBlockDamagedAndGoesOn) {
  TestVolume disk;
  StampedFile file(disk, 0.6);
  disk.remount();
  const Sector place = file.place_of(1000);
  disk.memory.poke(byte_offset(place), std::as_bytes(std::span("rot")));
  for (uint64_t index = 1; index < file.blocks(); index += 2) {
    file.overwrite(index);
  }
  disk.housekeeper->cleaner().clean(1);
  EXPECT_EQ(file.place_of(1000), place);
  EXPECT_EQ(error_from([&] { file.is_right(1000); }), EIO);
  EXPECT_EQ(std::ranges::count_if(disk.segments(), &SegmentEntry::is_stuck), 1);

  file.overwrite(1000);
  EXPECT_EQ(std::ranges::count_if(disk.segments(), &SegmentEntry::is_stuck), 0);
  EXPECT_TRUE(file.is_all_right());
}

TEST(Cleaner, EveryPolicyPrefersEmptierAndOlderSegments) {
  for (const std::string& name : policy_names()) {
    const std::unique_ptr<Policy> policy = make_policy(name, kMaxDataHeads);
    EXPECT_GT(policy->merit({0.2, 5}), policy->merit({0.3, 5})) << name;
    EXPECT_GE(policy->merit({0.2, 6}), policy->merit({0.2, 5})) << name;
  }
}

TEST(Cleaner, SpriteGivesAgeItsFullWeightAndTheDefaultLess) {
  EXPECT_DOUBLE_EQ(make_policy("sprite", 2)->merit({0.5, 81}), 27);
  EXPECT_DOUBLE_EQ(make_policy("cost-benefit", 2)->merit({0.5, 81}), 9);
}

TEST(Cleaner, PoliciesUseExactlyTheHeadsAskedFor) {
  for (unsigned heads = 1; heads <= kMaxDataHeads; ++heads) {
    const std::unique_ptr<Policy> policy = make_policy("cost-benefit", heads);
    std::set<unsigned> used;
    for (Generation age = 0; age < 1000; age = 2 * age + 1) {
      used.insert(policy->head_for({Arrival::Cause::kOverwrite, age}));
      used.insert(policy->head_for({Arrival::Cause::kSurvivor, age}));
    }
    EXPECT_EQ(used.size(), heads);
    EXPECT_LT(*used.rbegin(), heads);
  }
  EXPECT_EQ(error_from([] { validate({.heads = 6}); }), EINVAL);
  EXPECT_EQ(error_from([] { validate({.policy = "lazy"}); }), EINVAL);
}

TEST(Cleaner, AnOverwriteLeansToTheSideThatItsBlockWasOn) {
  const std::unique_ptr<Policy> policy = make_policy("cost-benefit", kMaxDataHeads);
  const auto head_for = [&](Generation age, std::optional<HeadId> origin) {
    return policy->head_for({Arrival::Cause::kOverwrite, age, origin});
  };
  for (int count = 0; count < 30'000; ++count) {
    head_for(7, std::nullopt);
  }
  EXPECT_EQ(head_for(20, std::nullopt), 0U);
  EXPECT_EQ(head_for(20, data_head(1)), 1U);
  EXPECT_EQ(head_for(3, data_head(4)), 0U);
  EXPECT_EQ(head_for(70, std::nullopt), 1U);
  EXPECT_EQ(head_for(70, data_head(0)), 0U);
  EXPECT_EQ(head_for(200, data_head(0)), 1U);
}

TEST(Cleaner, ThePolicyIsToldWhereAnOverwrittenBlockWas) {
  struct Alternating final : PlacementPolicy {
    unsigned head_for(const Arrival& arrival) override {
      origins.push_back(arrival.origin);
      return origins.size() % 2;
    }
    bool separates_streams() const override { return false; }
    std::vector<std::optional<HeadId>> origins;
  } policy;
  TestVolume disk;
  const InodeNumber file = disk.create("file");
  disk->attach_cleaner(nullptr, &policy);
  for (int round = 0; round < 3; ++round) {
    disk.write(file, 0, std::string(kBlockBytes, 'x'));
    disk->checkpoint(CheckpointReason::kRequest);
  }
  EXPECT_EQ(policy.origins, (decltype(policy.origins){std::nullopt, data_head(1), data_head(0)}));
}

bool is_asleep(pid_t thread) {
  std::string status;
  std::getline(std::ifstream(fmt::format("/proc/self/task/{}/stat", thread)), status);
  return status.find(") S ") != std::string::npos;
}

TEST(Cleaner, AThreadThatWaitsGoesBeforeTheNextRoundOfALongJob) {
  TestVolume disk;
  Cleaner& cleaner = disk.housekeeper->cleaner();
  for (int round = 0; round < 10; ++round) {
    std::atomic<pid_t> waiter = 0;
    std::atomic<bool> has_gone = false;
    std::unique_lock lock = cleaner.lock_with_room(0);
    const std::jthread thread([&] {
      waiter = gettid();
      const std::unique_lock own = cleaner.lock_with_room(0);
      has_gone = true;
    });
    while (waiter == 0 || !is_asleep(waiter)) {
      std::this_thread::yield();
    }
    lock.unlock();
    const std::unique_lock again = cleaner.lock_with_room(0);
    EXPECT_TRUE(has_gone);
  }
}

TEST(Cleaner, ConcurrentWritersSyncersAndDutiesLoseNothing) {
  TestVolume disk({.device_bytes = 28 * kMiB});
  std::vector<std::jthread> duties;
  for (const auto duty :
       {Housekeeper::Duty::kWriteBack, Housekeeper::Duty::kCommit, Housekeeper::Duty::kUpkeep}) {
    duties.emplace_back([&, duty] { disk.housekeeper->serve(duty); });
  }
  std::array<std::string, 4> expected;
  const auto work = [&](size_t number) {
    Random random(number);
    const InodeNumber file = disk.create(std::to_string(number));
    std::string& bytes = expected[number] = random_text(random, 4 * kMiB);
    disk.write(file, 0, bytes);
    for (int step = 0; step < 1200; ++step) {
      const std::string text = random_text(random, random.between(1, 20'000));
      const uint64_t offset = random.below(bytes.size() - text.size());
      EXPECT_TRUE(disk.read(file, offset, text.size()) == bytes.substr(offset, text.size()));
      disk.write(file, offset, text);
      bytes.replace(offset, text.size(), text);
      if (random.below(1 + number * number * 20) == 0) {
        disk->syncer().sync_file(file);
      }
    }
    disk->syncer().sync_file(file);
  };
  {
    std::vector<std::jthread> writers;
    writers.reserve(expected.size());
    for (size_t number = 0; number < expected.size(); ++number) {
      writers.emplace_back(work, number);
    }
  }
  disk.housekeeper->stop();
  duties.clear();
  EXPECT_GT(disk.cost().cleaned_segments, 0U);

  disk.mount();
  for (size_t number = 0; number < expected.size(); ++number) {
    const InodeNumber file = disk->names().lookup(kRootInode, std::to_string(number))->inode;
    EXPECT_TRUE(disk.read(file) == expected[number]);
  }
}

}  // namespace
}  // namespace tracklfs::test
