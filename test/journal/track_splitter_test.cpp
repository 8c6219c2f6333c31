// Tracks that go in parts, in front of emulated drives, in virtual time.
#include <deque>

#include "base/aligned_buffer.hpp"
#include "lfs/io/busy_time.hpp"
#include "lfs/io/streak.hpp"
#include "lfs/test_volume.hpp"

namespace tracklfs::test {
namespace {

using namespace std::chrono_literals;

// A scheduler of its own, on the empty far half of a volume.
class ScatteredTracks : public TestVolume {
 public:
  explicit ScatteredTracks(const std::string& model)
      : TestVolume({.device_bytes = 384 * kMiB, .model = model}) {
    for (const SegmentEntry& segment : segments()) {
      if (byte_offset(segment.extent().start) > 128 * kMiB && segment.is_aligned()) {
        tracks.push_back(segment.extent());
      }
    }
    tracks.resize(kTracks);
  }

  // The time over that at the media rate, with two requests in flight.
  double inefficiency(IoRequest::Kind kind, size_t count) {
    const TimePoint began = clock.now();
    Duration ideal{};
    std::deque<IoRequest> queue;
    for (size_t index = 0; index < count; ++index) {
      const Extent track = tracks[next_ = (next_ + 37) % kTracks];
      ideal += parts().meter.ideal_time(track, track.sectors);
      arm.submit_track(
          queue.emplace_back(IoRequest{kind, track.start, buffer.bytes().first(track.bytes())}));
      if (queue.size() == 2) {
        arm.wait(queue.front());
        queue.pop_front();
      }
    }
    arm.wait(queue.front());
    arm.flush();
    return to_seconds(clock.now() - began) / to_seconds(ideal);
  }

  void hold_trial(IoRequest::Kind kind) { inefficiency(kind, SplitTrial::kTracks + 1); }

  ArmScheduler arm{device(), clock, parts().meter, parts().health};
  std::vector<Extent> tracks;
  AlignedBuffer buffer = AlignedBuffer::zeroed(4 * kMiB);

 private:
  static constexpr size_t kTracks = 120;

  size_t next_ = 0;
};

TEST(TrackSplitter, ATrackCostsLittleMoreThanARevolution) {
  for (const char* model : {"x300", "x300+nocache"}) {
    ScatteredTracks rig(model);
    rig.hold_trial(IoRequest::Kind::kRead);
    EXPECT_LT(rig.inefficiency(IoRequest::Kind::kRead, 30), 1.2) << model;
    EXPECT_LT(rig.inefficiency(IoRequest::Kind::kWrite, 30), 1.22) << model;
  }
}

TEST(TrackSplitter, UncachedWritesAloneShowThatItPays) {
  ScatteredTracks rig("x300+nocache");
  rig.hold_trial(IoRequest::Kind::kWrite);
  EXPECT_TRUE(rig.arm.splitter().splitting_pays());
}

TEST(TrackSplitter, TracksStayWholeWithZeroLatencyAccessOrWithoutAQueue) {
  for (const char* model :
       {"cheetah15k5+nocache+zero_latency=yes", "cheetah15k5+nocache+queue_depth=1"}) {
    ScatteredTracks rig(model);
    rig.hold_trial(IoRequest::Kind::kWrite);
    rig.drive->reset_counters();
    rig.inefficiency(IoRequest::Kind::kWrite, 10);
    EXPECT_EQ(rig.drive->counters().writes, 10U) << model;
  }
}

TEST(TrackSplitter, PartsMakeUpTheTrackAndAnyOfThemFailsIt) {
  ScatteredTracks rig("cheetah15k5");
  TrackSplitter splitter(rig.device(), rig.parts().meter);
  const auto transfer = [&](IoRequest request) {
    splitter.submit(request, TrackSplitter::Way::kParts);
    splitter.wait(request);
    return request.error;
  };
  const Extent extent{rig.tracks.front().start, 1197};  // no whole number of blocks
  const MutableBytes data = rig.buffer.bytes().first(extent.bytes());
  Random(1).fill(data);
  AlignedBuffer found(extent.bytes());
  EXPECT_EQ(transfer(IoRequest::write(extent.start, data)), 0);
  rig.memory.read(extent.start, found.bytes());
  EXPECT_TRUE(as_text(found.bytes()) == as_text(data));
  zero_bytes(found.bytes());
  EXPECT_EQ(transfer(IoRequest::read(extent.start, found.bytes())), 0);
  EXPECT_TRUE(as_text(found.bytes()) == as_text(data));

  const Sector overhanging = rig.device().info().whole().end() - (extent.sectors - 1);
  EXPECT_EQ(transfer(IoRequest::write(overhanging, data)), EINVAL);
  EXPECT_EQ(transfer(IoRequest::read(overhanging, data)), EINVAL);
}

TEST(TrackSplitter, AScanOfScatteredTracksGoesInPartsAndOneOfNeighboursDoesNot) {
  TestVolume disk({.device_bytes = 320 * kMiB,
                   .model = "cheetah15k5",
                   .volume = {.cache_bytes = 32 * kMiB, .seed = 1}});
  constexpr uint64_t kTrackBytes = 600 * kKiB;
  constexpr uint64_t kTracks = 24;
  const InodeNumber lone = disk.create("lone");
  const InodeNumber run = disk.create("run");
  const std::string contents(kTracks * kTrackBytes, '\0');
  disk.write(run, 0, contents);
  disk.remount();
  const std::vector<SegmentEntry> segments = disk.segments();
  for (size_t index = 0; index < segments.size(); index += 2) {
    disk.parts().store.transact([&](Irreversible& tx) {
      if (disk.parts().usage.is_free(segments[index])) {
        disk.parts().allocator.withdraw(tx, segments[index]);
      }
    });
  }
  disk.write(lone, 0, contents);
  const auto requests_a_track = [&](InodeNumber file) {
    disk.remount();
    disk.drive->reset_counters();
    for (uint64_t offset = 0; offset < kTracks * kTrackBytes; offset += 128 * kKiB) {
      disk.read(file, offset, 128 * kKiB);
    }
    return ratio(disk.drive->counters().reads, kTracks);
  };
  EXPECT_GT(requests_a_track(lone), 3);
  EXPECT_LT(requests_a_track(run), 1.5);
}

TEST(SplitTrial, ChangesItsVerdictWhenTheDriveChanges) {
  SplitTrial trial;
  const auto transfer = [&](int tracks, Duration whole, Duration in_parts) {
    int split = 0;
    for (; tracks > 0; --tracks) {
      const bool splits = trial.splits_next();
      trial.record(splits, splits ? in_parts : whole, 8ms);
      split += splits ? 1 : 0;
    }
    return split;
  };
  EXPECT_GT(transfer(10'000, 13ms, 10ms), 9800);
  transfer(20'000, 13ms, 20ms);
  EXPECT_LT(transfer(10'000, 13ms, 20ms), 200);
}

TEST(Streak, OutlastsOneJumpAndNeedsSeveralNeighbours) {
  Streak streak;
  std::string seen;
  for (const uint64_t track : {0, 1, 2, 9, 10, 11, 20, 30, 40, 41, 50, 51, 52, 53, 54}) {
    seen += streak.continues_with({Sector{track * 1000}, 1000}) ? 'S' : '.';
  }
  EXPECT_EQ(seen, "SSSSSSS......SS");
}

TEST(BusyTime, CountsEachMomentOnceInAnyOrder) {
  BusyTime busy;
  const auto add = [&](Duration from, Duration to) {
    return busy.add(TimePoint(from), TimePoint(to));
  };
  EXPECT_EQ(add(10ms, 20ms), 10ms);
  EXPECT_EQ(add(30ms, 40ms), 10ms);
  EXPECT_EQ(add(0ms, 5ms), 5ms);
  EXPECT_EQ(add(12ms, 18ms), 0ms);
  EXPECT_EQ(add(15ms, 45ms), 15ms);
  EXPECT_EQ(add(50ms, 48ms), 0ms);
  EXPECT_EQ(add(0ms, 50ms), 10ms);
}

}  // namespace
}  // namespace tracklfs::test
