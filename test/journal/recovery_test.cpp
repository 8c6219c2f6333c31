#include "base/crc32c.hpp"
#include "device/memory_device.hpp"
#include "journal/journal_fixture.hpp"
#include "journal/region_format.hpp"

namespace tracklfs::test {
namespace {

// A memory device with a range of sectors that fail.
class SpottyDevice final : public BlockDevice {
 public:
  const DeviceInfo& info() const override { return memory.info(); }
  void wait(IoRequest& /*request*/) override {}
  void submit(IoRequest& request) override {
    ++requests;
    if (request.extent().overlaps(bad)) {
      request.error = EIO;
    } else {
      memory.submit(request);
    }
  }
  std::vector<BlockDevice*> mirrors() override {
    return twin == nullptr ? BlockDevice::mirrors() : std::vector<BlockDevice*>{twin, this};
  }

  MemoryDevice memory{64 * kMiB};
  Extent bad;
  BlockDevice* twin = nullptr;
  uint64_t requests = 0;
};

class JournalRecovery : public testing::Test {
 protected:
  Journal open(JournalPosition start = kFirstPosition) {
    return {device, clock, region, JournalMode::kSkip, start};
  }
  JournalScan scan() { return scan_journal(device, region, kFirstPosition); }

  // Returns where each commit lies.
  std::vector<Extent> write_commits(int count) {
    Journal journal = open();
    for (int index = 0; index < count; ++index) {
      EXPECT_TRUE(commit_next(journal, 3000));
    }
    std::vector<Extent> extents;
    for (const RecoveredCommit& commit : scan().commits) {
      extents.push_back(commit.extent);
    }
    return extents;
  }

  static void damage(MemoryDevice& memory, Sector sector) {
    memory.poke(byte_offset(sector), text_bytes("rotten bytes"));
  }

  SpottyDevice device;
  VirtualClock clock;
  JournalRegion region = region_of(2 * kMiB);
};

TEST_F(JournalRecovery, UnreleasedCommitsSurviveManyLaps) {
  churn(device, clock, region, 3000);
  churn(device, clock, {region_of(11 * kMiB, 4096).extent, 4096, 5}, 3000);
}

TEST_F(JournalRecovery, NothingRotatesInMemory) {
  EXPECT_FALSE(stored_calibration(device, region));
  EXPECT_FALSE(format_journal(device, clock, region).skipping_pays);
  EXPECT_LT(device.requests, 30U);
  EXPECT_EQ(stored_calibration(device, region).value().revolution, Duration{});
  EXPECT_EQ(open().stats().mode, JournalMode::kSequential);
}

TEST_F(JournalRecovery, ACommitIsOneRequestAndAFullJournalMakesNone) {
  Journal journal = open();
  device.requests = 0;
  uint64_t commits = 0;
  while (commit_next(journal, 4096)) {
    ++commits;
  }
  EXPECT_EQ(device.requests, commits);
  EXPECT_GT(journal.fullness(), 0.99);
  expect_chain(scan(), kFirstPosition, journal.position());
}

TEST_F(JournalRecovery, ATornLastCommitIsTheEnd) {
  damage(device.memory, write_commits(5).back().start + 2);
  EXPECT_EQ(scan().commits.size(), 4U);
  EXPECT_EQ(scan().stranded_commits, 0U);
}

TEST_F(JournalRecovery, DamageInTheMiddleIsNotTakenForTheEnd) {
  damage(device.memory, write_commits(5)[1].start);
  EXPECT_EQ(scan().commits.size(), 1U);
  EXPECT_EQ(scan().stranded_commits, 3U);
}

TEST_F(JournalRecovery, CommitsOfAnotherMountOrVolumeAreIgnored) {
  write_commits(5);
  JournalPosition later_mount = kFirstPosition;
  ++later_mount.nonce;
  expect_chain(scan_journal(device, region, later_mount), later_mount, later_mount);
  ++region.identity;
  expect_chain(scan(), kFirstPosition, kFirstPosition);
}

TEST_F(JournalRecovery, AnUnreadableSectorHidesOnlyItsOwnCommit) {
  device.bad = {write_commits(5)[3].start + 1, 1};
  EXPECT_EQ(scan().commits.size(), 3U);
  EXPECT_EQ(scan().stranded_commits, 1U);
  EXPECT_EQ(scan().unreadable_sectors, 1U);
  EXPECT_EQ(scan().unreadable.at(0).extent, device.bad);
  EXPECT_FALSE(scan().too_much_unreadable);
}

TEST_F(JournalRecovery, ScanningADeadDriveTakesFewRequests) {
  region = region_of(60 * kMiB);
  device.bad = device.info().whole();
  EXPECT_EQ(scan().unreadable_sectors, region.extent.sectors - kSectorsPerBlock);
  EXPECT_LT(device.requests, 2500U);
}

TEST_F(JournalRecovery, MirrorsMakeUpForEachOther) {
  MemoryDevice twin(64 * kMiB);
  device.twin = &twin;
  const std::vector<Extent> commits = write_commits(5);
  damage(twin, commits[1].start);
  device.bad = commits[3];
  EXPECT_EQ(scan().commits.size(), 5U);
  EXPECT_EQ(scan().unreadable_sectors, 0U);
}

TEST_F(JournalRecovery, NoCommitFollowsAFailedOne) {
  Journal journal = open();
  device.bad = device.info().whole();
  EXPECT_THROW(commit_next(journal, 10), Error);
  device.bad = {};
  EXPECT_THROW(commit_next(journal, 10), Error);
  EXPECT_EQ(journal.position().next_sequence, kFirstPosition.next_sequence);
}

TEST_F(JournalRecovery, ForgedHeadersOfAnyLengthGiveNoCommit) {
  Random random(1);
  for (Sector sector = region.extent.start; sector < region.extent.end(); ++sector) {
    CommitHeader header{CommitHeader::kMagic, 0, 0, 0, region.identity, kFirstPosition.nonce};
    header.sequence = kFirstPosition.next_sequence + random.below(3);
    header.payload_bytes = static_cast<uint32_t>(random.next() >> random.between(32, 63));
    header.checksum = 1;
    header.header_checksum = crc32c(bytes_of(header).subspan(8));
    device.memory.poke(byte_offset(sector), bytes_of(header));
  }
  expect_chain(scan(), kFirstPosition, kFirstPosition);
}

TEST_F(JournalRecovery, AnImpossibleRegionIsRefused) {
  for (const JournalRegion& bad : {region_of(64 * kMiB), region_of(kKiB), region_of(kMiB, 0),
                                   region_of(kMiB, 1536), region_of(kMiB, kMiB)}) {
    EXPECT_THROW(scan_journal(device, bad, kFirstPosition), Error);
  }
}

}  // namespace
}  // namespace tracklfs::test
