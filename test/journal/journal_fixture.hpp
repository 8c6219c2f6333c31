#pragma once

#include <gtest/gtest.h>

#include "base/random.hpp"
#include "journal/journal.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {

inline constexpr JournalPosition kFirstPosition{0x1234, 100, 7};

inline JournalRegion region_of(uint64_t bytes, uint64_t unit_bytes = kSectorBytes) {
  return {{sector_at(3 * kMiB), bytes / kSectorBytes}, unit_bytes, 0xfeed};
}

// Bytes that depend on `sequence` alone.
inline std::vector<std::byte> payload_for(uint64_t sequence, size_t size) {
  std::vector<std::byte> payload(size);
  Random(sequence).fill(payload);
  return payload;
}

inline bool commit_next(Journal& journal, size_t size) {
  return journal.commit(payload_for(journal.position().next_sequence, size));
}

// Expects the scan to give exactly the commits from `from` to `to`.
inline void expect_chain(const JournalScan& scan, JournalPosition from, JournalPosition to) {
  ASSERT_EQ(scan.commits.size(), to.next_sequence - from.next_sequence);
  EXPECT_EQ(scan.stranded_commits, 0U);
  uint64_t sequence = from.next_sequence;
  for (const RecoveredCommit& commit : scan.commits) {
    ASSERT_EQ(commit.sequence, sequence);
    ASSERT_TRUE(commit.payload == payload_for(sequence, commit.payload.size()));
    ++sequence;
  }
}

// Commits of all sizes and releases at random points, with a scan before each release.
inline void churn(BlockDevice& device, Clock& clock, const JournalRegion& region, int commits) {
  Random random(region.extent.sectors);
  Journal journal(device, clock, region, JournalMode::kSkip, kFirstPosition);
  JournalPosition released = kFirstPosition;
  JournalPosition frozen = kFirstPosition;
  const auto release = [&](JournalPosition position) {
    expect_chain(scan_journal(device, region, released), released, journal.position());
    journal.release(position);
    released = position;
    frozen = journal.position();
  };
  for (int count = 0; count < commits; ++count) {
    const size_t size = random.below(random.chance(0.02) ? journal.max_payload_bytes() : 9000);
    if (!commit_next(journal, size)) {
      release(journal.position());
      EXPECT_EQ(journal.fullness(), 0);
      ASSERT_TRUE(commit_next(journal, journal.max_payload_bytes()));
    } else if (journal.fullness() > 0.5 && random.chance(0.01)) {
      release(frozen);
    }
  }
  release(journal.position());
}

}  // namespace tracklfs::test
