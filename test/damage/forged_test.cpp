// A short, seeded run of each fuzz target. scripts/fuzz.sh runs them for longer.
#include "damage/damage_fixture.hpp"
#include "fuzz/targets.hpp"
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

INSTANTIATE_TEST_SUITE_P(Of, ForgedInput,
                         testing::Values("superblock", "checkpoint", "summary", "journal",
                                         "directory", "profile"),
                         [](const auto& target) { return target.param; });

}  // namespace
}  // namespace tracklfs::test
