// A short, seeded run of each fuzz target. scripts/fuzz.sh runs them for longer.
#include "damage/damage_fixture.hpp"
#include "fuzz/targets.hpp"
#include "lfs/format/checksum.hpp"
#include "specimen/specimen.hpp"
#include "support/effort.hpp"

namespace tracklfs::test {
namespace {

class ForgedInput : public DamageFixture, public testing::WithParamInterface<std::string> {};

TEST_P(ForgedInput, CrashesNothingAndCanBeRepaired) {
  static constexpr std::array<char, 8> kTelling{0, 1, 2, 3, 8, '9', 0x7f, -1};
  const FuzzTarget& target = fuzz_target(GetParam());
  const std::vector<std::string> seeds = target.seeds();
  for (uint64_t seed = 0; seed < trials(100); ++seed) {
    Random random(seed);
    std::string input = seeds[seed % seeds.size()];
    for (uint64_t count = random.below(6); count > 0; --count) {
      input[random.below(input.size())] = random.chance(0.5)
                                              ? kTelling[random.below(kTelling.size())]
                                              : static_cast<char>(random.next());
    }
    EXPECT_NO_THROW(target.run(text_bytes(input))) << "seed " << seed;
  }
}

template <typename Record>
void forge(std::string_view target, const Record& record) {
  fuzz_target(target).run(bytes_of(record));
}

TEST(ForgedSize, OfAVolumeFarBeyondItsDeviceEndsEveryWalk) {
  Superblock super = Specimen::crashed().super;
  super.volume_sectors = kMaxVolumeSectors;
  EXPECT_NO_THROW(forge("superblock", super));
}

TEST(ForgedSize, OfSegmentsThatNoUsagePageCouldHoldIsRefused) {
  Superblock super = Specimen::crashed().super;
  super.fixed_segment_sectors = static_cast<uint32_t>(super.page_sectors + 1);
  set_checksum(std::as_writable_bytes(std::span(&super, 1)));
  EXPECT_FALSE(parse_superblock(bytes_of(super)));
}

TEST(ForgedSize, OfAnAddressThatWrapsAroundLiesInNoSegment) {
  CheckpointRecord checkpoint = Specimen::crashed().checkpoint;
  checkpoint.log_copy = UINT64_MAX;
  EXPECT_NO_THROW(forge("checkpoint", checkpoint));
}

TEST(ForgedSize, OfASegmentInASummaryDoesNotSwallowItsNeighbours) {
  const Specimen& specimen = Specimen::clean();
  for (size_t index = 0; index < specimen.segments.size(); ++index) {
    const Extent segment = specimen.segments[index];
    const Summary summary{.partial = segment,
                          .summary_sectors = summary_sectors_for(segment.sectors, specimen.super),
                          .sequence = UINT32_MAX,
                          .segment = {specimen.segments.front().start, 2 * kMiB / kSectorBytes}};
    // The first byte chooses the segment, and an odd length after it loses the usage table.
    std::vector input(1 + kBlockBytes, static_cast<std::byte>(index));
    write_summary(summary, specimen.super, MutableBytes(input).subspan(1));
    EXPECT_NO_THROW(fuzz_target("summary").run(Bytes(input).first(100)));
  }
}

INSTANTIATE_TEST_SUITE_P(Of, ForgedInput,
                         testing::Values("superblock", "checkpoint", "summary", "journal",
                                         "satellite", "directory", "profile", "stream", "cluster",
                                         "compressed_summary", "compressed_journal",
                                         "compressed_directory"),
                         [](const auto& target) { return target.param; });

}  // namespace
}  // namespace tracklfs::test
