// The setting, and the bytes of a cluster.
#include "packing/packing_rig.hpp"
#include "support/effort.hpp"

namespace tracklfs::test {
namespace {

std::vector<Cluster> clusters_of(std::string text, Compression setting, uint64_t first = 0,
                                 uint64_t max_sectors = kMaxStoredSectors) {
  text.resize(round_up(text.size(), kBlockBytes));
  std::vector<BlockRef> blocks;
  for (Bytes rest = text_bytes(text); !rest.empty(); rest = rest.subspan(kBlockBytes)) {
    blocks.push_back(std::make_shared<Block>(view_as<Block>(rest)));
  }
  return Compressor().compress(setting, {first}, blocks, max_sectors);
}

std::string text_of(std::span<const Cluster> clusters) {
  std::string text;
  for (const Cluster& cluster : clusters) {
    for (const UnpackedRef unpacked = unpack(*cluster.packed);
         const auto& block : unpacked->blocks) {
      text += block ? as_text(*block) : "";
    }
  }
  return text;
}

TEST(CompressionSetting, IsParsedAsItIsShownAndNothingElseIs) {
  for (const char* text : {"off", "lz4", "zstd", "zstd:1", "zstd:19"}) {
    EXPECT_EQ(format_compression(parse_compression(text)), text);
  }
  for (const char* text : {"", "unset", "gzip", "lz4:1", "zstd:", "zstd:0", "zstd:20", "zstd:3x"}) {
    EXPECT_EQ(error_from([&] { parse_compression(text); }), EINVAL) << text;
  }
}

TEST(Cluster, GivesBackItsBlocksInTheirPlaces) {
  Random random(1);
  for (const Compression setting : {kLz4, kZstd, parse_compression("zstd:19")}) {
    std::string text = compressible_text(random, 4 * kBlockBytes + 700);
    const std::vector<Cluster> clusters = clusters_of(text, setting, 32 + 11);
    ASSERT_EQ(clusters.size(), 1U);
    EXPECT_LT(clusters[0].packed->sectors(), 10U);
    EXPECT_EQ(members_of_cluster(clusters[0].packed->bytes), Members(0xf800));
    text.resize(5 * kBlockBytes);
    EXPECT_TRUE(text_of(clusters) == text);
  }
}

TEST(Cluster, IsSplitRatherThanBeLongerThanTheSegmentsAllow) {
  Random random(1);
  const std::string text = compressible_text(random, kClusterSpan, 0.5);
  for (const uint64_t limit : {8, 20, 60}) {
    const std::vector<Cluster> clusters = clusters_of(text, kZstd, 0, limit);
    for (const Cluster& cluster : clusters) {
      EXPECT_LE(cluster.packed->sectors(), limit);
    }
    EXPECT_TRUE(text_of(clusters) == text) << limit;
  }
}

TEST(Cluster, NoiseIsToldFromWhatOnlyOneKindOfCoderCouldShrink) {
  Random random(1);
  const std::string noise = random_text(random, kClusterSpan);
  std::string few_symbols = noise;
  std::string repeats = noise;
  for (size_t index = 0; index < noise.size(); ++index) {
    few_symbols[index] = static_cast<char>('0' + (noise[index] & 63));
    repeats[index] = noise[index % 5000];
  }
  EXPECT_TRUE(looks_incompressible(text_bytes(noise)));
  EXPECT_TRUE(looks_incompressible(text_bytes(noise).first(kBlockBytes)));
  EXPECT_TRUE(clusters_of(noise, kZstd).empty());
  EXPECT_TRUE(clusters_of(noise, kLz4).empty());
  EXPECT_EQ(clusters_of(few_symbols, kZstd).size(), 1U);
  EXPECT_EQ(clusters_of(repeats, kZstd).size(), 1U);
}

TEST(Cluster, ThatHoldsMoreThanItsHeaderSaysIsRefused) {
  for (const Compression setting : {kLz4, kZstd}) {
    std::vector<std::byte> bytes =
        clusters_of(std::string(kClusterSpan, 'x'), setting).at(0).packed->bytes;
    ASSERT_TRUE(unpack_cluster(bytes));
    bytes[1] = std::byte{0xe0};  // one block fewer
    EXPECT_FALSE(unpack_cluster(bytes));
    bytes[1] = std::byte{0x12};  // the last before the first
    EXPECT_FALSE(unpack_cluster(bytes));
  }
}

TEST(Cluster, OfAnyBytesMakesOnlyTheBlocksOfItsHeader) {
  Random random(1);
  uint64_t refused = 0;
  for (const Compression setting : {kLz4, kZstd}) {
    const Cluster cluster = clusters_of(compressible_text(random, 30'000), setting).at(0);
    for (uint64_t trial = 0; trial < trials(2000); ++trial) {
      std::vector<std::byte> bytes = cluster.packed->bytes;
      bytes[random.below(random.chance(0.5) ? 24 : bytes.size())] = std::byte(random.next());
      bytes.resize(random.chance(0.1) ? random.below(bytes.size()) : bytes.size());
      const UnpackedRef unpacked = unpack_cluster(bytes);
      refused += unpacked ? 0 : 1;
      ASSERT_TRUE(!unpacked || unpacked->members() == members_of_cluster(bytes));
    }
  }
  EXPECT_GT(refused, trials(2000) / 4);
}

TEST(Branch, KeepsSavingsOfEitherSignBesideItsCounts) {
  for (const int64_t saved : {int64_t{0}, int64_t{-128}, int64_t{-7} << 40, int64_t{5} << 50}) {
    const BlockCounts counts{uint64_t{1} << 47, UINT32_MAX, saved};
    EXPECT_EQ(Branch::of({}, counts).counts(), counts);
  }
}

}  // namespace
}  // namespace tracklfs::test
