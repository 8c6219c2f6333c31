// fsync through the whole file system, on emulated drives in virtual time.
#include <latch>
#include <thread>

#include "lfs/test_volume.hpp"

namespace tracklfs::test {
namespace {

using namespace std::chrono_literals;

// Shows each request to `watch` before the drive gets it.
class WatchedDrive final : public BlockDevice {
 public:
  explicit WatchedDrive(BlockDevice& drive) : drive_(drive) {}

  const DeviceInfo& info() const override { return drive_.info(); }
  void submit(IoRequest& request) override {
    if (watch) {
      watch(request);
    }
    drive_.submit(request);
  }
  void wait(IoRequest& request) override { drive_.wait(request); }

  std::function<void(const IoRequest&)> watch;

 private:
  BlockDevice& drive_;
};

class FsyncRig : public TestVolume {
 public:
  explicit FsyncRig(const std::string& model, uint64_t bytes = 512 * kMiB)
      : TestVolume({.device_bytes = bytes, .model = model, .volume = {.seed = 1}}) {
    housekeeper.reset();
    volume.emplace(watched, clock, setup.volume);
    housekeeper.emplace(*volume, setup.cleaner);
  }
  FsyncRig(const FsyncRig&) = delete;
  FsyncRig& operator=(const FsyncRig&) = delete;
  ~FsyncRig() {
    housekeeper.reset();
    volume.reset();
  }

  void append_durably(InodeNumber file, size_t bytes = kBlockBytes) {
    write(file, volume->inodes().stat(file).size, std::string(bytes, 'x'));
    volume->syncer().sync_file(file);
  }

  bool is_commit(const IoRequest& request) {
    return parts().super.journal_region().extent.contains(request.start);
  }

  WatchedDrive watched{device()};
};

TEST(Fsync, ASmallOneIsOneWriteAndAtMostOneFlush) {
  for (const char* model : {"x300", "x300+nofua", "x300+nocache", "flash"}) {
    FsyncRig rig(model);
    rig.write(rig.create("other"), 0, std::string(kMiB, 'o'));
    const InodeNumber file = rig.create("log");
    for (const size_t bytes : {size_t{1}, kBlockBytes, 100 * kKiB}) {
      rig.drive->reset_counters();
      rig.append_durably(file, bytes);
      const DriveCounters counters = rig.drive->counters();
      EXPECT_EQ(counters.writes, 1U) << model;
      EXPECT_LE(counters.flushes, 1U) << model;
      EXPECT_LT(counters.written_bytes, bytes + 3 * kBlockBytes) << model;
    }
  }
}

TEST(Fsync, ALargeOneWritesItsDataOnceAndFlushesAtMostTwice) {
  FsyncRig rig("x300");
  const InodeNumber file = rig.create("large");
  rig.drive->reset_counters();
  rig.append_durably(file, 10 * kMiB);
  EXPECT_LE(rig.drive->counters().flushes, 2U);
  EXPECT_LT(rig.drive->counters().written_bytes, 11 * kMiB);
}

TEST(Fsync, WithNothingToCommitItDoesNoIo) {
  FsyncRig rig("x300");
  const InodeNumber file = rig.create("log");
  rig.append_durably(file);
  rig.watched.watch = [](const IoRequest& /*request*/) { ADD_FAILURE(); };
  rig->syncer().sync_file(file);
  rig->syncer().sync_file(kRootInode);
  rig->syncer().sync_all();
}

TEST(Fsync, AppendsStayQuickThroughLapsAndCheckpointsAndSurviveACrash) {
  constexpr uint64_t kAppends = 5000;
  for (const char* model : {"x300", "x300+nocache"}) {
    FsyncRig rig(model);
    const InodeNumber file = rig.create("log");
    const TimePoint started = rig.clock.now();
    for (uint64_t count = 0; count < kAppends; ++count) {
      rig.append_durably(file);
      rig.catch_up();
    }
    const double revolutions = to_seconds(rig.clock.now() - started) * 120;
    EXPECT_GT(ratio(kAppends, revolutions), 20) << model << ": commits in a revolution";
    EXPECT_GT(rig.cost().journal_bytes, 2 * rig.parts().super.journal_region().extent.bytes());
    rig.mount();
    EXPECT_TRUE(rig.read(file) == std::string(kAppends * kBlockBytes, 'x')) << model;
  }
}

// A commit waits for what the drive has been given, so that must be short, and its own flush must
// find nothing else in the drive's cache.
TEST(Fsync, WhileTheyAreComingBackgroundWorkGoesInShortSteps) {
  FsyncRig rig("x300+scaled+nofua", 256 * kMiB);
  const InodeNumber log = rig.create("log");
  const InodeNumber bulk = rig.create("bulk");
  const uint64_t blocks = rig->space().available_blocks * 85 / 100;
  const std::string block(kBlockBytes, 'b');
  for (uint64_t index = 0; index < blocks; ++index) {
    rig.write(bulk, index * kBlockBytes, block);
  }
  rig->checkpoint(CheckpointReason::kRequest);

  TimePoint last_request = rig.clock.now();
  Duration longest{};
  bool has_cached_writes = false;
  rig.watched.watch = [&](const IoRequest& request) {
    rig.parts().arm.note_fsync();
    if (request.kind == IoRequest::Kind::kFlush) {
      has_cached_writes = false;
    } else if (rig.is_commit(request)) {
      EXPECT_FALSE(has_cached_writes);
    } else if (request.kind == IoRequest::Kind::kWrite && !request.durable) {
      has_cached_writes = true;
    }
    longest = std::max(longest, rig.clock.now() - std::exchange(last_request, rig.clock.now()));
  };
  Random random(1);
  while (rig.cost().cleaned_segments < 30) {
    rig.append_durably(log);
    for (int count = 0; count < 200; ++count) {
      rig.write(bulk, random.below(blocks) * kBlockBytes, block);
    }
    rig.catch_up();
  }
  EXPECT_LT(longest, 35ms);
}

TEST(Fsync, ConcurrentOnesShareACommit) {
  constexpr uint64_t kFollowers = 6;
  FsyncRig rig("");
  std::latch first_is_writing(1);
  std::vector<InodeNumber> files;
  for (uint64_t index = 0; index <= kFollowers; ++index) {
    files.push_back(rig.create(std::to_string(index)));
  }
  uint64_t commits = 0;
  rig.watched.watch = [&](const IoRequest& request) {
    if (rig.is_commit(request) && ++commits == 1) {
      const uint64_t awaited = rig.parts().stream.last_record() + kFollowers;
      first_is_writing.count_down();
      while (rig.parts().stream.last_record() < awaited) {
        std::this_thread::sleep_for(1ms);
      }
    }
  };
  std::vector<std::jthread> followers;
  for (const InodeNumber file : std::span(files).subspan(1)) {
    followers.emplace_back([&, file] {
      first_is_writing.wait();
      rig.append_durably(file);
    });
  }
  rig.append_durably(files.front());
  followers.clear();
  EXPECT_EQ(commits, 2U);
}

}  // namespace
}  // namespace tracklfs::test
