// A journal on a drive of its own.
#include "lfs/journal_device.hpp"

#include <gtest/gtest.h>

#include <future>
#include <latch>

#include "base/log.hpp"
#include "check/repair.hpp"
#include "lfs/io/fixed_area.hpp"
#include "lfs/test_volume.hpp"
#include "support/fallible_drive.hpp"

namespace tracklfs::test {
namespace {

using namespace std::chrono_literals;
using Fate = FallibleDrive::Fate;

class JournalDevice : public testing::Test {
 protected:
  JournalDevice() {
    format_volume(data, clock, {.seed = 1});
    add_journal_device(data, journal, clock, 1);
    mount();
    file = volume->names().create(kRootInode, "file", {.mode = S_IFREG | 0644}).inode;
    volume->checkpoint(CheckpointReason::kRequest);
  }

  static std::shared_ptr<FallibleDrive> blank_drive(uint64_t bytes = 8 * kMiB) {
    return std::make_shared<FallibleDrive>(MemoryDevice({.name = "j", .size_bytes = bytes}));
  }

  // Without a close() before it, this is a crash.
  void mount(bool read_only = false) {
    volume.emplace(data, clock, VolumeOptions{.read_only = read_only, .cache_bytes = 16 * kMiB});
  }
  std::string refusal() {
    try {
      mount();
      return "";
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ENOMEDIUM);
      return error.what();
    }
  }
  uint64_t size() { return volume->inodes().stat(file).size; }
  void append_and_sync(size_t bytes = kBlockBytes) {
    volume->files().write(file, size(), text_bytes(std::string(bytes, 'x')));
    volume->syncer().sync_file(file);
  }

  VirtualClock clock;
  FallibleDrive data{MemoryDevice({.name = "data", .size_bytes = 64 * kMiB})};
  std::shared_ptr<FallibleDrive> journal = blank_drive();
  std::optional<Volume> volume;
  InodeNumber file;
};

TEST_F(JournalDevice, ASmallFsyncSendsNothingToTheDataDrive) {
  append_and_sync();
  uint64_t requests = 0;
  data.choose_fates([&](const IoRequest&) { return ++requests, Fate::kDone; });
  for (int round = 0; round < 50; ++round) {
    append_and_sync(1000);
  }
  EXPECT_EQ(requests, 0U);
  data.choose_fates({});
  mount();
  EXPECT_EQ(size(), kBlockBytes + 50'000);
}

TEST_F(JournalDevice, ConcurrentSmallFsyncsPassACheckpointThatIsStuckOnTheDataDrive) {
  append_and_sync();
  std::latch stuck(1);
  std::latch released(1);
  std::atomic<bool> first = true;
  data.observe_writes([&](const IoRequest&) {
    if (first.exchange(false)) {
      stuck.count_down();
      released.wait();
    }
  });
  auto checkpoint =
      std::async(std::launch::async, [&] { volume->checkpoint(CheckpointReason::kRequest); });
  stuck.wait();
  auto syncs = std::async(std::launch::async, [&] {
    for (int round = 0; round < 20; ++round) {
      append_and_sync(1000);
    }
  });
  EXPECT_EQ(syncs.wait_for(60s), std::future_status::ready);
  released.count_down();
  syncs.get();
  checkpoint.get();
  data.observe_writes({});
}

TEST_F(JournalDevice, IndirectWritesAreOnTheDataDrivesMediumBeforeTheirCommit) {
  Random random(1);
  std::unique_ptr<FallibleDrive> data_at_commit;
  journal->observe_writes([&](const IoRequest&) { data_at_commit = data.after_power_cut(random); });
  const uint64_t journalled = volume->journal()->written_bytes();
  append_and_sync(kMiB);
  journal->observe_writes({});
  ASSERT_LT(volume->journal()->written_bytes() - journalled, 64 * kKiB);
  ASSERT_TRUE(data_at_commit);

  data_at_commit->set_journal_device(journal);
  EXPECT_EQ(check_volume(*data_at_commit, clock).text(), "");
  EXPECT_EQ(Volume(*data_at_commit, clock, {}).inodes().stat(file).size, kMiB);
}

TEST_F(JournalDevice, AMissingWrongOrStaleOneIsRefusedAndNothingIsWritten) {
  const std::shared_ptr<FallibleDrive> old_copy = journal->after_process_death();
  mount();
  append_and_sync();
  MemoryDevice other(32 * kMiB);
  const std::shared_ptr<FallibleDrive> foreign = blank_drive();
  const std::string other_uuid = format_volume(other, clock, {.seed = 2}).super.uuid_text();
  add_journal_device(other, foreign, clock);

  const auto forbid = [](const IoRequest&) { ADD_FAILURE() << "it was written"; };
  data.observe_writes(forbid);
  for (const auto& [drive, words] :
       std::vector<std::pair<std::shared_ptr<FallibleDrive>, std::string>>{
           {nullptr, "is missing"},
           {blank_drive(), "j is the wrong"},
           {foreign, other_uuid},
           {old_copy, "j is stale"}}) {
    if (drive) {
      drive->observe_writes(forbid);
    }
    data.set_journal_device(drive);
    EXPECT_NE(refusal().find(words), std::string::npos) << refusal();
    EXPECT_NE(refusal().find("loses every change after"), std::string::npos) << refusal();
    EXPECT_EQ(error_from([&] { repair_volume(data, clock); }), ENOMEDIUM);
    EXPECT_EQ(error_from([&] { drop_journal_device(data, clock); }), ENOMEDIUM);
    mount(true);
    EXPECT_EQ(size(), 0U);
    EXPECT_EQ(error_from([&] { volume->set_read_only(false); }), ENOMEDIUM);
  }
  data.observe_writes({});
  data.set_journal_device(journal);
  mount();
  EXPECT_EQ(size(), kBlockBytes);
}

TEST_F(JournalDevice, AnOldCopyOfTheVolumeCannotTakeItOver) {
  volume->close();
  const std::unique_ptr<FallibleDrive> old_copy = data.after_process_death();
  mount();
  old_copy->set_journal_device(journal);
  EXPECT_EQ(error_from([&] { Volume(*old_copy, clock, {}); }), ENOMEDIUM);
  EXPECT_EQ(drop_journal_device(*old_copy, clock), std::nullopt);
  EXPECT_FALSE(is_leftover_journal(*old_copy, *journal));
  EXPECT_EQ(refusal(), "");
}

TEST_F(JournalDevice, OneThatWasReplacedIsStale) {
  volume->close();
  data.set_journal_device(nullptr);
  EXPECT_EQ(drop_journal_device(data, clock), std::nullopt);
  EXPECT_TRUE(is_leftover_journal(data, *journal));
  add_journal_device(data, blank_drive(), clock);
  EXPECT_EQ(error_from([&] { add_journal_device(data, journal, clock); }), EEXIST);
  data.set_journal_device(journal);
  EXPECT_NE(refusal().find("given another"), std::string::npos);
}

TEST_F(JournalDevice, LosingItInACrashCostsOnlyTheLastHalfMinute) {
  std::optional<Housekeeper> housekeeper(std::in_place, *volume, CleanerOptions{});
  for (int second = 0; second < 100; ++second) {
    append_and_sync(1);
    const TimePoint next = clock.now() + 1s;
    housekeeper->rest(next);
    clock.sleep_until(next);
  }
  housekeeper.reset();
  data.set_journal_device(nullptr);
  EXPECT_TRUE(drop_journal_device(data, clock, true));
  mount();
  EXPECT_GE(size(), 70U);
  EXPECT_LT(size(), 100U);
  EXPECT_EQ(volume->superblock().incompatible_features & kFeatureJournalDevice, 0U);
}

TEST_F(JournalDevice, AQuietVolumeCheckpointsOnceAndThenRests) {
  Housekeeper housekeeper(*volume, {});
  append_and_sync();
  housekeeper.rest(clock.now() + 1h);
  EXPECT_EQ(volume->checkpoints_for(CheckpointReason::kJournal), 1U);
  EXPECT_EQ(housekeeper.next_due(), std::nullopt);
}

TEST_F(JournalDevice, ItsFailureWhileMountedLosesNothing) {
  append_and_sync();
  journal->choose_fates([](const IoRequest&) { return Fate::kFailed; });
  append_and_sync();
  append_and_sync(kMiB);
  EXPECT_TRUE(volume->is_writable());
  EXPECT_NE(volume->journal_failure(), "");
  data.set_journal_device(nullptr);
  drop_journal_device(data, clock, true);
  mount();
  EXPECT_EQ(size(), 2 * kBlockBytes + kMiB);
}

TEST_F(JournalDevice, OneThatCanOnlyBeReadIsDroppedWithoutLoss) {
  append_and_sync();
  append_and_sync(kMiB);
  journal->choose_fates([](const IoRequest& request) {
    return request.kind == IoRequest::Kind::kRead ? Fate::kDone : Fate::kFailed;
  });
  EXPECT_EQ(error_from([&] { mount(); }), EIO);
  EXPECT_EQ(drop_journal_device(data, clock), std::nullopt);
  EXPECT_EQ(check_volume(data, clock).text(), "");
  mount();
  EXPECT_EQ(size(), kBlockBytes + kMiB);
}

TEST_F(JournalDevice, ARotatingOneThatAnswersFromItsCacheIsWarnedOf) {
  for (const auto& [model, is_suspect] : {std::pair{"x300+media_cache_ms=0.2", true},
                                          std::pair{"x300", false}, std::pair{"flash", false}}) {
    drop_journal_device(data, clock);
    const auto drive = std::make_shared<SimDevice>(
        load_model(model), std::make_unique<MemoryDevice>(64 * kMiB), clock);
    std::string said;
    const LogSink sink = set_log_sink([&](Severity, std::string_view line) { said += line; });
    EXPECT_NO_THROW(add_journal_device(data, drive, clock));
    set_log_sink(sink);
    EXPECT_EQ(said.find("fsync may not be safe") != std::string::npos, is_suspect) << model;
  }
}

TEST_F(JournalDevice, AFullVolumeDropsItAndGainsOne) {
  EXPECT_EQ(error_from([&] {
              for (;;) {
                append_and_sync(kMiB);
              }
            }),
            ENOSPC);
  const uint64_t full = size();
  EXPECT_EQ(drop_journal_device(data, clock), std::nullopt);
  EXPECT_FALSE(read_journal_label(*journal));
  EXPECT_EQ(error_from([&] { add_journal_device(data, blank_drive(4 * kMiB), clock); }), EINVAL);
  add_journal_device(data, blank_drive(journal_device_bytes(kMinJournalBytes)), clock);
  mount();
  EXPECT_EQ(size(), full);
  volume->close();
  EXPECT_EQ(check_volume(data, clock).text(), "");
}

TEST(JournalDeviceTiming, CommitsSkipOnARotatingOneWhereverTheOtherArmIs) {
  TestVolume test({.device_bytes = 128 * kMiB,
                   .model = "x300",
                   .probe = false,
                   .format = {.journal_bytes = 16 * kMiB, .seed = 1}});
  test->close();
  MemoryDevice medium(32 * kMiB);
  const auto drive = std::make_shared<SimDevice>(load_model("x300"), medium, test.clock);
  ASSERT_TRUE(add_journal_device(test.device(), drive, test.clock).calibration.skipping_pays);
  test.mount();
  const InodeNumber log = test.create("log");
  const InodeNumber bulk = test.create("bulk");
  std::vector<Duration> times;
  for (uint64_t round = 0; round < 60; ++round) {
    test.write(bulk, round * 256 * kKiB, std::string(256 * kKiB, 'b'));
    test.catch_up();
    const TimePoint began = test.clock.now();
    test.write(log, round * kBlockBytes, std::string(kBlockBytes, 'l'));
    test->syncer().sync_file(log);
    times.push_back(test.clock.now() - began);
  }
  std::ranges::sort(times);
  EXPECT_LT(to_milliseconds(times[times.size() / 2]), 2);
}

}  // namespace
}  // namespace tracklfs::test
