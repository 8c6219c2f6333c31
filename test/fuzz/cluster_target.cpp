#include "fuzz/cluster_target.hpp"

#include "lfs/format/cluster.hpp"
#include "specimen/specimen.hpp"

namespace tracklfs::test {
namespace {

constexpr std::array kFuzzedMethods{Compression::Method::kLz4, Compression::Method::kZstd};

std::vector<BlockRef> blocks_holding(Bytes bytes) {
  std::vector<BlockRef> blocks;
  for (size_t at = 0; at < bytes.size() && blocks.size() < kClusterBlocks; at += kBlockBytes) {
    auto block = std::make_shared<Block>();
    copy_bytes(*block, bytes.subspan(at, std::min(kBlockBytes, bytes.size() - at)));
    blocks.push_back(std::move(block));
  }
  return blocks;
}

void require_round_trip(const std::vector<BlockRef>& blocks, uint64_t max_sectors) {
  static Compressor compressor;
  for (const Compression::Method method : kFuzzedMethods) {
    for (const Cluster& cluster : compressor.compress({method}, {0}, blocks, max_sectors)) {
      const UnpackedRef unpacked = unpack_cluster(cluster.packed->bytes);
      bool same = unpacked && unpacked->members() == cluster.unpacked->members() &&
                  cluster.packed->sectors() <= max_sectors;
      for_each_member({0}, cluster.unpacked->members(), [&](BlockIndex index) {
        same = same && *unpacked->at(index) == *blocks.at(index.value);
      });
      if (!same) {
        fail(EUCLEAN, "a cluster does not hold what it was made of");
      }
    }
  }
}

}  // namespace

std::vector<std::string> cluster_seeds() {
  std::vector<std::string> seeds;
  std::string text;
  for (const size_t length : {size_t{3000}, kClusterBlocks * kBlockBytes}) {
    while (text.size() < length) {
      text += fmt::format("line {:>30}\n", text.size() % 1000);
    }
    for (const Compression::Method method : kFuzzedMethods) {
      const std::vector<Cluster> clusters =
          Compressor().compress({method}, {0}, blocks_holding(text_bytes(text)), kMaxStoredSectors);
      seeds.emplace_back(as_text(clusters.at(0).packed->bytes));
    }
  }
  return seeds;
}

void fuzz_cluster(Bytes input) {
  const uint64_t max_sectors = kSectorsPerBlock + input.size() % 64;
  if (const UnpackedRef unpacked = unpack_cluster(input)) {
    if (unpacked->members() != members_of_cluster(input)) {
      fail(EUCLEAN, "a cluster holds other blocks than its header says");
    }
    std::vector<BlockRef> blocks(unpacked->blocks.begin(), unpacked->blocks.end());
    std::erase(blocks, nullptr);
    require_round_trip(blocks, max_sectors);
  }
  if (!input.empty()) {
    require_round_trip(blocks_holding(input), max_sectors);
  }
}

}  // namespace tracklfs::test
