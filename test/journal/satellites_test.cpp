// Commits near the head, against emulated drives in virtual time.
#include "lfs/format/satellites.hpp"

#include <algorithm>

#include "base/aligned_buffer.hpp"
#include "device/memory_device.hpp"
#include "journal/journal_fixture.hpp"
#include "sim/sim_device.hpp"
#include "support/effort.hpp"

namespace tracklfs::test {
namespace {

using namespace std::chrono_literals;

// In milliseconds.
struct Waits {
  double median = 0;
  double mean = 0;
  double worst = 0;
};

// A journal, and a neighbour that makes one request at a time.
class BusyDrive {
 public:
  BusyDrive(const std::string& spec, uint64_t bytes, bool with_satellites = true) : image(bytes) {
    if (with_satellites) {
      const Sector rest = region.extent.end();
      region.satellites = lay_out_satellites({rest, image.info().whole().end() - rest});
    }
    move_to(spec);
    format_journal(*drive, clock, region);
    const TimePoint started = clock.now();
    format_satellites(*drive, clock, region);
    survey_time = clock.now() - started;
    mount();
  }

  void move_to(const std::string& spec) {
    journal.reset();
    drive.emplace(load_model(spec), image, clock);
  }

  Duration mount(JournalMode mode = JournalMode::kSkip) {
    const TimePoint started = clock.now();
    start = {random.next(), 1, 0};
    journal.emplace(*drive, clock, region, mode, start);
    return clock.now() - started;
  }

  void read_block(Sector sector) {
    drive->read(sector, buffer_.bytes().first(kBlockBytes));
    journal->note_other_io(sector);
  }
  void read_at_random() {
    read_block(sector_at(round_down(random.below(image.info().size_bytes), kBlockBytes)));
  }
  // These go round the far half of the drive.
  void read_on() { stream(IoRequest::read(next_in_stream(), buffer_.bytes())); }
  void write_on() { stream(IoRequest::write(next_in_stream(), buffer_.bytes(), true)); }

  // Releases space as checkpoints would.
  void commit() {
    EXPECT_TRUE(commit_next(*journal, 4200));
    if (journal->fullness() > 0.75) {
      journal->release(start = journal->position());
      ++releases;
    }
  }

  // Each commit comes 0 to 100 ms after the last, and waits for the request that is under way.
  Waits commit_beside(void (BusyDrive::*neighbour)(), size_t commits) {
    std::vector<double> times;
    Waits waits;
    while (times.size() < commits) {
      const TimePoint comes = clock.now() + Duration(random.below(Duration(100ms).count()));
      while (clock.now() < comes) {
        (this->*neighbour)();
      }
      commit();
      times.push_back(to_milliseconds(clock.now() - comes));
      waits.mean += times.back() / static_cast<double>(commits);
    }
    std::ranges::sort(times);
    return {times[commits / 2], waits.mean, times.back()};
  }

  // The mean time of a commit in rows of `length`, each after a read somewhere.
  double commit_in_bursts(size_t bursts, size_t length) {
    Duration sum{};
    for (size_t burst = 0; burst < bursts; ++burst) {
      read_at_random();
      const TimePoint started = clock.now();
      for (size_t count = 0; count < length; ++count) {
        commit();
      }
      sum += clock.now() - started;
    }
    return ratio(to_milliseconds(sum), bursts * length);
  }

  JournalScan scan() { return scan_journal(*drive, region, start); }

  VirtualClock clock;
  Random random{1};
  MemoryDevice image;
  JournalRegion region = region_of(32 * kMiB, kBlockBytes);
  std::optional<SimDevice> drive;
  std::optional<Journal> journal;
  JournalPosition start;  // of what is unreleased
  Duration survey_time{};
  uint64_t releases = 0;

 private:
  Sector next_in_stream() {
    const uint64_t half = image.info().size_bytes / 2;
    const auto is_taken = [&](Extent satellite) {
      return satellite.overlaps({sector_at(half + streamed_), buffer_.size() / kSectorBytes});
    };
    do {
      streamed_ = (streamed_ + buffer_.size()) % half;
    } while (std::ranges::any_of(region.satellites, is_taken));
    return sector_at(half + streamed_);
  }

  void stream(IoRequest request) {
    drive->execute(request);
    journal->note_other_io(request.extent().end() - 1);
  }

  AlignedBuffer buffer_ = AlignedBuffer::zeroed(kMiB);
  uint64_t streamed_ = 0;
};

constexpr const char* kWholeStroke = "x300+scaled+jitter+drift";

TEST(Satellites, ALoneCommitBesideRandomReadsSeeksOnlyALittle) {
  for (const uint64_t bytes : {kGiB, 8 * kGiB}) {
    const Waits near =
        BusyDrive(kWholeStroke, bytes).commit_beside(&BusyDrive::read_at_random, 500);
    const Waits far =
        BusyDrive(kWholeStroke, bytes, false).commit_beside(&BusyDrive::read_at_random, 500);
    fmt::print("{} GiB: median {:.1f} ms, worst {:.1f}; without satellites {:.1f} and {:.1f}\n",
               bytes / kGiB, near.median, near.worst, far.median, far.worst);
    EXPECT_LT(near.median, 13);
    EXPECT_LT(near.worst, 80);
    EXPECT_LT(near.median, far.median - 4);
  }
}

TEST(Satellites, ALoneCommitBesideAStreamSeeksOnlyALittle) {
  for (const auto neighbour : {&BusyDrive::read_on, &BusyDrive::write_on}) {
    const Waits waits = BusyDrive(kWholeStroke, 8 * kGiB).commit_beside(neighbour, trials(80));
    fmt::print("median {:.1f} ms, worst {:.1f}\n", waits.median, waits.worst);
    EXPECT_LT(waits.median, 13);
    EXPECT_LT(waits.worst, 80);
  }
}

TEST(Satellites, BurstsOfAnyLengthAreNoSlowerForThem) {
  for (const size_t length : {3, 20, 100, 1000}) {
    const size_t bursts = 10 + 1500 / length;
    const double near = BusyDrive(kWholeStroke, 8 * kGiB).commit_in_bursts(bursts, length);
    const double far = BusyDrive(kWholeStroke, 8 * kGiB, false).commit_in_bursts(bursts, length);
    fmt::print("{} in a row: {:.3f} ms each; without satellites {:.3f}\n", length, near, far);
    EXPECT_LT(near, far * (length <= 20 ? 0.75 : 1.03)) << length;
  }
}

TEST(Satellites, AQuietDriveKeepsToTheMainRegion) {
  BusyDrive busy(kWholeStroke, kGiB);
  busy.commit_in_bursts(1, 500);
  const uint64_t at_first = busy.journal->stats().satellite_commits;
  EXPECT_LE(at_first, 128U);
  busy.commit_in_bursts(4, 500);
  EXPECT_EQ(busy.journal->stats().satellite_commits, at_first);
}

TEST(Satellites, FullOnesNearTheHeadAskForACheckpointButNotOften) {
  BusyDrive busy(kWholeStroke, 8 * kGiB);
  for (int count = 0; count < 2000; ++count) {
    busy.read_block(sector_at(6 * kGiB));
    busy.commit();
  }
  EXPECT_EQ(busy.journal->stats().satellite_commits, 2000U);
  EXPECT_GE(busy.releases, 3U);
  EXPECT_LE(busy.releases, 8U);
}

TEST(Satellites, BurstsDoNotFillAllThatAreNearTheHeadBeforeACheckpoint) {
  BusyDrive busy(kWholeStroke, 8 * kGiB);
  while (busy.releases == 0) {
    busy.read_block(sector_at(6 * kGiB));
    for (int count = 0; count < 40; ++count) {
      busy.commit();
    }
  }
  // Each takes about 300.
  EXPECT_LT(busy.journal->stats().satellite_commits, 1700U);
  EXPECT_GT(busy.journal->stats().satellite_commits, 600U);
}

TEST(Satellites, RecoveryFindsEveryCommitAndNoMoreThanTheMainRegionHolds) {
  BusyDrive busy("x300+scaled", 8 * kGiB);
  busy.region.extent.sectors = 4 * kMiB / kSectorBytes;
  busy.mount();
  for (int lap = 0; lap < 3; ++lap) {
    const uint64_t before = busy.journal->written_bytes();
    do {
      busy.read_at_random();
    } while (commit_next(*busy.journal, busy.random.below(40 * kKiB)));
    EXPECT_LE(busy.journal->written_bytes() - before, busy.region.extent.bytes());
    EXPECT_GT(busy.journal->fullness(), 0.95);
    expect_chain(busy.scan(), busy.start, busy.journal->position());
    busy.journal->release(busy.start = busy.journal->position());
    EXPECT_EQ(busy.journal->fullness(), 0);
  }
  EXPECT_GT(busy.journal->stats().satellite_commits, busy.journal->stats().commits * 3 / 4);
}

TEST(Satellites, MeasuringThemIsQuickOnEachDriveAndHappensOnce) {
  for (const char* spec : {"x300", "x300+scaled+nofua+jitter+drift", "x300+4kn+scaled+nocache",
                           "cheetah15k5+scaled+jitter", "atlas10k+scaled", "atlas10k2+scaled"}) {
    BusyDrive busy(spec, 8 * kGiB);
    fmt::print("{}: {:.2f} s\n", spec, to_seconds(busy.survey_time));
    EXPECT_LT(busy.survey_time, 3s) << spec;
    EXPECT_EQ(busy.journal->stats().satellites, kMaxSatellites) << spec;
    EXPECT_LT(busy.mount(), 500ms) << spec;
  }
}

TEST(Satellites, TheyAreMeasuredAnewOnAnotherDriveOrAfterDamage) {
  BusyDrive busy("x300+scaled", 8 * kGiB);
  busy.move_to("x300+scaled+seed=5");
  busy.mount();
  busy.commit_in_bursts(100, 1);
  EXPECT_LT(busy.commit_in_bursts(200, 1), 4.5);

  busy.image.poke(byte_offset(busy.region.satellites.front().start) + 300, text_bytes("rot"));
  EXPECT_GT(busy.mount(), 500ms);
  EXPECT_EQ(busy.journal->stats().satellites, kMaxSatellites);
}

TEST(Satellites, TheyAreUnusedWithoutSkippingAndStillSearched) {
  BusyDrive busy("x300+scaled", kGiB);
  busy.commit_in_bursts(20, 1);
  const JournalPosition end = busy.journal->position();
  ASSERT_GT(busy.journal->stats().satellite_commits, 0U);
  busy.move_to("flash");
  expect_chain(busy.scan(), busy.start, end);
  busy.mount();
  busy.commit_in_bursts(20, 1);
  EXPECT_EQ(busy.journal->stats().satellite_commits, 0U);

  busy.move_to("x300+scaled");
  busy.mount(JournalMode::kSequential);
  busy.commit_in_bursts(20, 1);
  EXPECT_EQ(busy.journal->stats().satellite_commits, 0U);
}

TEST(Satellites, TheyTakeLittleRoomAndKeepOffTheFarSuperblocks) {
  Random random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const uint64_t bytes = round_down(random.between(16 * kMiB, 32 * kMiB << trial % 30), 4096);
    const Extent area{sector_at(5 * kMiB), (bytes - 5 * kMiB) / kSectorBytes};
    const std::vector<Extent> satellites = lay_out_satellites(area);
    ASSERT_GE(satellites.size(), 2U) << bytes;
    Sector earliest = area.start;
    for (const Extent satellite : satellites) {
      ASSERT_LE(satellites.size() * satellite.bytes(), std::min(bytes / 128, 64 * kMiB));
      ASSERT_GE(satellite.start, std::exchange(earliest, satellite.end())) << bytes;
      const uint64_t offset = byte_offset(satellite.start) % (8 * kMiB);
      ASSERT_TRUE(offset >= kBlockBytes && offset + satellite.bytes() < 8 * kMiB) << bytes;
    }
  }
}

TEST(Satellites, TheirPlacesArePartOfTheFormat) {
  const auto places = [](uint64_t bytes) {
    return lay_out_satellites({sector_at(8 * kMiB), (bytes - 8 * kMiB) / kSectorBytes});
  };
  const auto extent = [](uint64_t mebibyte, uint64_t mebibytes) {
    return Extent{sector_at(mebibyte * kMiB), mebibytes * kMiB / kSectorBytes};
  };
  EXPECT_TRUE(places(kGiB) ==
              std::vector({extent(225, 2), extent(453, 2), extent(681, 2), extent(909, 2)}));
  ASSERT_EQ(places(kTiB).size(), 16U);
  EXPECT_TRUE(places(kTiB).front() == extent(63'546, 4));
}

}  // namespace
}  // namespace tracklfs::test
