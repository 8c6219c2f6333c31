// The arm's scheduler in front of emulated drives, in virtual time.
#include <algorithm>
#include <atomic>
#include <deque>
#include <functional>
#include <thread>
#include <utility>

#include "base/aligned_buffer.hpp"
#include "check/scrub.hpp"
#include "lfs/test_volume.hpp"

namespace tracklfs::test {
namespace {

using namespace std::chrono_literals;

// Counts the requests that the drive has at once, and fails flushes on demand.
class QueueGauge final : public BlockDevice {
 public:
  explicit QueueGauge(BlockDevice& drive) : drive_(drive) {}

  const DeviceInfo& info() const override { return drive_.info(); }
  std::vector<BlockDevice*> mirrors() override { return std::vector<BlockDevice*>(arms, this); }
  void submit(IoRequest& request) override {
    deepest = std::max(deepest, ++depth);
    drive_.submit(request);
  }
  void wait(IoRequest& request) override {
    drive_.wait(request);
    --depth;
    if (request.kind == IoRequest::Kind::kFlush && std::exchange(fails_next_flush, false)) {
      request.error = EIO;
    }
  }

  size_t arms = 1;
  int depth = 0;
  int deepest = 0;
  bool fails_next_flush = false;

 private:
  BlockDevice& drive_;
};

// A scheduler of its own, on the empty far half of a volume.
class ArmRig : public TestVolume {
 public:
  explicit ArmRig(const std::string& model, bool shares_arm = true)
      : TestVolume({.device_bytes = 256 * kMiB, .model = model}) {
    if (shares_arm) {
      arm.attach(*parts().stream.journal());
    }
    for (const SegmentEntry& segment : segments()) {
      if (byte_offset(segment.extent().start) > 128 * kMiB) {
        tracks.push_back(segment.extent());
      }
    }
  }

  // Goes over the first `count` tracks, with three requests ahead as the segment writer has.
  // Calls `meanwhile` after each is submitted.
  void stream(IoRequest::Kind kind, size_t count, const std::function<void()>& meanwhile) {
    std::deque<IoRequest> queue;
    for (const Extent track : std::span(tracks).first(count)) {
      arm.submit(
          queue.emplace_back(IoRequest{kind, track.start, buffer.bytes().first(track.bytes())}));
      meanwhile();
      if (queue.size() == 3) {
        arm.wait(queue.front());
        queue.pop_front();
      }
    }
    std::ranges::for_each(queue, [&](IoRequest& request) { arm.wait(request); });
  }

  Duration time_stream(IoRequest::Kind kind, bool with_fsyncs) {
    clock.sleep_for(2s);
    const TimePoint start = clock.now();
    stream(kind, tracks.size(), [&] { with_fsyncs ? arm.note_fsync() : void(); });
    arm.flush();
    return clock.now() - start;
  }

  // How many of eight scattered reads the drive has at once.
  int depth_of_scattered_reads() {
    gauge.deepest = 0;
    std::deque<IoRequest> reads;
    for (size_t index = 0; index < 8; ++index) {
      arm.submit(reads.emplace_back(
          IoRequest::read(tracks[index * 5].start, buffer.bytes().first(kBlockBytes))));
    }
    std::ranges::for_each(reads, [&](IoRequest& read) { arm.wait(read); });
    EXPECT_EQ(gauge.depth, 0) << "each is waited for once";
    return gauge.deepest;
  }

  Duration wait_for_commit_turn() {
    const TimePoint start = clock.now();
    const ArmScheduler::Turn turn = arm.commit_turn();
    EXPECT_EQ(gauge.depth, 0);
    return clock.now() - start;
  }

  QueueGauge gauge{device()};
  ArmScheduler arm{gauge, clock, parts().meter, parts().health};
  std::vector<Extent> tracks;
  AlignedBuffer buffer = AlignedBuffer::zeroed(4 * kMiB);
};

TEST(ArmScheduler, TheQueueIsDeepUnlessFsyncsAreComing) {
  ArmRig rig("x300+scaled");
  EXPECT_EQ(rig.depth_of_scattered_reads(), 8);
  rig.arm.note_fsync();
  EXPECT_EQ(rig.depth_of_scattered_reads(), 1);
  rig.clock.sleep_for(1s);
  EXPECT_EQ(rig.depth_of_scattered_reads(), 8);
}

TEST(ArmScheduler, AnFsyncAfterAPauseFindsABoundedQueueOfReads) {
  ArmRig rig("x300+scaled");
  rig.arm.note_fsync();
  rig.clock.sleep_for(2s);
  std::deque<IoRequest> reads;
  for (size_t index = 0; index < 100; ++index) {
    const Extent track = rig.tracks[index % rig.tracks.size()];
    rig.arm.submit(
        reads.emplace_back(IoRequest::read(track.start, rig.buffer.bytes().first(track.bytes()))));
  }
  EXPECT_GT(rig.gauge.deepest, 16);
  rig.arm.note_fsync();
  EXPECT_LT(rig.wait_for_commit_turn(), 350ms);
  std::ranges::for_each(reads, [&](IoRequest& read) { rig.arm.wait(read); });
}

TEST(ArmScheduler, SeveralArmsTakeSeveralReads) {
  ArmRig rig("x300+scaled");
  for (const auto& [arms, depth] : {std::pair(2, 2), std::pair(5, 4)}) {
    rig.gauge.arms = arms;
    rig.clock.sleep_for(2s);
    rig.arm.note_fsync();
    EXPECT_EQ(rig.depth_of_scattered_reads(), depth);
  }
}

TEST(ArmScheduler, StaysOutOfTheWayOnFlashAndWithAJournalElsewhere) {
  for (const auto& [model, shares_arm] : {std::pair("flash", true), std::pair("x300", false)}) {
    ArmRig rig(model, shares_arm);
    rig.arm.note_fsync();
    EXPECT_EQ(rig.depth_of_scattered_reads(), 8) << model;
  }
}

TEST(ArmScheduler, StreamsKeepMostOfTheirSpeedWhileFsyncsAreComing) {
  for (const char* model : {"x300+scaled", "x300+scaled+nofua", "x300+scaled+nocache",
                            "x300+scaled+ahci", "x300+scaled+ahci+nocache"}) {
    ArmRig rig(model);
    for (const auto kind : {IoRequest::Kind::kWrite, IoRequest::Kind::kRead}) {
      const Duration free = rig.time_stream(kind, false);
      EXPECT_GT(to_seconds(free) / to_seconds(rig.time_stream(kind, true)), 0.8) << model;
    }
  }
}

TEST(ArmScheduler, TracksThatTheHostSplitsStreamAsFastAsWholeOnes) {
  for (const std::string model : {"x300+nofua", "x300+nocache"}) {
    ArmRig whole(model);
    ArmRig split(model + "+ahci");
    for (const auto kind : {IoRequest::Kind::kWrite, IoRequest::Kind::kRead}) {
      EXPECT_GT(
          to_seconds(whole.time_stream(kind, false)) / to_seconds(split.time_stream(kind, false)),
          0.96)
          << model;
    }
  }
}

// The commit comes at the worst moment, just after a request was let through.
TEST(ArmScheduler, ACommitFindsLittleAheadOfIt) {
  for (const auto& [model, bound] :
       {std::pair("x300+scaled", 26ms), std::pair("x300+scaled+nofua", 26ms),
        std::pair("x300+scaled+nocache", 26ms), std::pair("x300+scaled+holdwrites", 45ms)}) {
    ArmRig rig(model);
    for (const auto kind : {IoRequest::Kind::kWrite, IoRequest::Kind::kRead}) {
      rig.time_stream(kind, true);
      size_t sent = 0;
      size_t gap = 1;
      rig.stream(kind, 55, [&] {
        rig.arm.note_fsync();
        if (++sent == gap) {
          EXPECT_LT(to_milliseconds(rig.wait_for_commit_turn()), bound.count()) << model << gap;
          sent = 0;
          ++gap;
        }
      });
    }
  }
}

TEST(ArmScheduler, AFlushThatFailsAheadOfACommitFailsTheVolume) {
  ArmRig rig("x300");
  rig.stream(IoRequest::Kind::kWrite, 1, [] {});
  rig.arm.note_fsync();
  rig.gauge.fails_next_flush = true;
  rig.wait_for_commit_turn();
  EXPECT_TRUE(rig->health().failed());
}

TEST(ArmScheduler, AWriteThatGoesInPartsArrivesWhole) {
  ArmRig rig("x300");
  const Extent track = rig.tracks.front();
  const MutableBytes data = rig.buffer.bytes().first(track.bytes());
  Random(1).fill(data);
  rig.arm.note_fsync();
  rig.drive->reset_counters();
  rig.stream(IoRequest::Kind::kWrite, 1, [] {});
  EXPECT_EQ(rig.drive->counters().writes, 4U);
  AlignedBuffer found(track.bytes());
  rig.memory.read(track.start, found.bytes());
  EXPECT_TRUE(as_text(found.bytes()) == as_text(data));
}

TEST(ArmScheduler, ATurnsOwnRequestsDoNotWaitForIt) {
  ArmRig rig("x300");
  rig.arm.note_fsync();
  const ArmScheduler::Turn turn = rig.arm.background_turn();
  EXPECT_EQ(rig.depth_of_scattered_reads(), 8);
}

// The commits stop only when all the others have finished.
TEST(ArmScheduler, ConcurrentReadersWritersAndAScrubFinishBesideEndlessCommits) {
  TestVolume rig({.device_bytes = 256 * kMiB,
                  .model = "x300+scaled",
                  .volume = {.cache_bytes = 16 * kMiB, .seed = 1}});
  Random random(1);
  const std::string contents = random_text(random, 12 * kMiB);
  const InodeNumber old = rig.create("old");
  const InodeNumber copy = rig.create("copy");
  const InodeNumber log = rig.create("log");
  rig.write(old, 0, contents);
  rig.remount();

  std::atomic<uint64_t> commits = 0;
  std::jthread committer([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      rig.write(log, 0, std::to_string(commits + 1));
      rig->syncer().sync_file(log);
      ++commits;
      commits.notify_all();
    }
  });
  commits.wait(0);
  {
    std::vector<std::jthread> others;
    others.emplace_back([&] {
      for (uint64_t offset = 0; offset < contents.size(); offset += 128 * kKiB) {
        rig.write(copy, offset, rig.read(old, offset, 128 * kKiB));
      }
      rig->checkpoint(CheckpointReason::kRequest);
    });
    others.emplace_back([&] { EXPECT_TRUE(scrub_volume(*rig.volume).clean()); });
    for (const uint64_t seed : {1, 2, 3}) {
      others.emplace_back([&, seed] {
        Random places(seed);
        for (int count = 0; count < 30; ++count) {
          const uint64_t offset = places.below(contents.size());
          EXPECT_EQ(rig.read(old, offset, 100), contents.substr(offset, 100));
        }
      });
    }
  }
  committer = {};
  rig.mount();
  EXPECT_TRUE(rig.read(copy) == contents);
  EXPECT_EQ(rig.read(log), std::to_string(commits));
}

}  // namespace
}  // namespace tracklfs::test
