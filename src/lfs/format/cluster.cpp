#include "lfs/format/cluster.hpp"

#include <lz4.h>
#include <zstd.h>

#include <algorithm>

#include "base/crc32c.hpp"

namespace tracklfs::lfs {
namespace {

constexpr uint64_t kClusterBytes = kClusterBlocks * kBlockBytes;
// A cluster must save this share of its blocks' sectors, and at least one.
constexpr uint64_t kLeastSavedShare = 16;

struct ClusterHeader {
  Compression::Method method;
  le8 first_and_last;  // the places of its first and last block, in the low and the high half
  le16 length;         // of the codec's bytes, which follow

  uint64_t first() const { return first_and_last % kClusterBlocks; }
  uint64_t last() const { return first_and_last / kClusterBlocks; }
};
static_assert(sizeof(ClusterHeader) == 4);

std::optional<size_t> encode_lz4(Bytes plain, MutableBytes out) {
  const int length = LZ4_compress_default(
      reinterpret_cast<const char*>(plain.data()), reinterpret_cast<char*>(out.data()),
      static_cast<int>(plain.size()), static_cast<int>(out.size()));
  return length > 0 ? std::optional<size_t>(length) : std::nullopt;
}

std::optional<size_t> decode_lz4(Bytes encoded, MutableBytes out) {
  const int length = LZ4_decompress_safe(
      reinterpret_cast<const char*>(encoded.data()), reinterpret_cast<char*>(out.data()),
      static_cast<int>(encoded.size()), static_cast<int>(out.size()));
  return length >= 0 ? std::optional<size_t>(length) : std::nullopt;
}

// Decoding in one go needs no window, so a frame cannot ask for memory.
std::optional<size_t> decode_zstd(Bytes encoded, MutableBytes out) {
  thread_local const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> kContext(ZSTD_createDCtx(),
                                                                                 ZSTD_freeDCtx);
  if (!kContext) {
    throw std::bad_alloc();
  }
  // The library would also take several frames, and those of its earliest releases.
  if (encoded.size() < sizeof(le32) || view_as<le32>(encoded) != ZSTD_MAGICNUMBER ||
      ZSTD_findFrameCompressedSize(encoded.data(), encoded.size()) != encoded.size()) {
    return std::nullopt;
  }
  const size_t length =
      ZSTD_decompressDCtx(kContext.get(), out.data(), out.size(), encoded.data(), encoded.size());
  return ZSTD_isError(length) == 0 ? std::optional(length) : std::nullopt;
}

// Whether two bytes of a sample are equal hardly more often than in noise.
bool has_even_bytes(Bytes bytes) {
  static constexpr size_t kWindows = 64;
  static constexpr size_t kWindowBytes = 32;
  static constexpr double kTolerance = 1.25;
  std::array<uint32_t, 256> counts{};
  uint64_t samples = 0;
  uint64_t equal_pairs = 0;
  // An odd stride, lest it see the same field of every record.
  const size_t stride = std::max(kWindowBytes, bytes.size() / kWindows) | 1;
  for (size_t start = 0; start + kWindowBytes <= bytes.size(); start += stride) {
    for (const std::byte byte : bytes.subspan(start, kWindowBytes)) {
      equal_pairs += counts[static_cast<size_t>(byte)]++;
    }
    samples += kWindowBytes;
  }
  return ratio(2 * equal_pairs * counts.size(), samples * samples) < kTolerance;
}

}  // namespace

PackedRef Packed::of(Pointer::Kind kind, Bytes bytes) {
  auto packed = std::make_shared<Packed>(Packed{kind});
  packed->bytes.resize(round_up(bytes.size(), kSectorBytes));
  copy_bytes(packed->bytes, bytes);
  packed->checksum = crc32c(packed->bytes);
  return packed;
}

Members Unpacked::members() const {
  Members members;
  for (size_t place = 0; place < blocks.size(); ++place) {
    members[place] = blocks[place] != nullptr;
  }
  return members;
}

uint64_t used_sectors(const Block& block) {
  uint64_t sectors = kSectorsPerBlock;
  while (sectors > 1 &&
         all_zero(Bytes(block).subspan((sectors - 1) * kSectorBytes, kSectorBytes))) {
    --sectors;
  }
  return sectors;
}

Members members_of_cluster(Bytes bytes) {
  Members members;
  if (bytes.size() >= sizeof(ClusterHeader)) {
    const auto& header = view_as<ClusterHeader>(bytes);
    for (uint64_t place = header.first(); place <= header.last(); ++place) {
      members.set(place);
    }
  }
  return members;
}

Compression::Method method_of_cluster(Bytes bytes) {
  return view_as<ClusterHeader>(bytes).method;
}

UnpackedRef unpack_cluster(Bytes bytes) {
  const size_t count = members_of_cluster(bytes).count();
  if (count == 0) {
    return nullptr;
  }
  const auto& header = view_as<ClusterHeader>(bytes);
  if (header.length > bytes.size() - sizeof(header)) {
    return nullptr;
  }
  const Bytes encoded = bytes.subspan(sizeof(header), header.length);
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): one allocation, which nothing zeroes first
  const std::shared_ptr<Block[]> blocks = std::make_unique_for_overwrite<Block[]>(count);
  const MutableBytes out = std::as_writable_bytes(std::span(blocks.get(), count));
  std::optional<size_t> length;
  if (header.method == Compression::Method::kLz4) {
    length = decode_lz4(encoded, out);
  } else if (header.method == Compression::Method::kZstd) {
    length = decode_zstd(encoded, out);
  }
  if (!length) {
    return nullptr;
  }
  zero_bytes(out.subspan(*length));
  auto unpacked = std::make_shared<Unpacked>();
  for (size_t block = 0; block < count; ++block) {
    unpacked->blocks[header.first() + block] = {blocks, blocks.get() + block};
  }
  return unpacked;
}

UnpackedRef unpack(const Packed& packed) {
  if (packed.kind == Pointer::Kind::kCompressed) {
    return unpack_cluster(packed.bytes);
  }
  auto block = std::make_shared<Block>();
  copy_bytes(*block, packed.bytes);
  return std::make_shared<Unpacked>(Unpacked{{std::move(block)}, false});
}

// Even bytes leave only repeats to gain from, and lz4 skims through what has none.
bool looks_incompressible(Bytes bytes) {
  if (!has_even_bytes(bytes)) {
    return false;
  }
  const auto out = std::make_unique_for_overwrite<std::array<std::byte, kClusterBytes>>();
  return !encode_lz4(bytes, std::span(*out).first(bytes.size() - bytes.size() / kLeastSavedShare));
}

void Compressor::FreeContext::operator()(ZSTD_CCtx_s* context) const {
  ZSTD_freeCCtx(context);
}

std::optional<size_t> Compressor::encode(Compression setting, Bytes plain, MutableBytes out) {
  if (setting.method == Compression::Method::kLz4) {
    return encode_lz4(plain, out);
  }
  if (looks_incompressible(plain)) {
    return std::nullopt;
  }
  if (!zstd_) {
    zstd_.reset(ZSTD_createCCtx());
  }
  if (!zstd_) {
    throw std::bad_alloc();
  }
  const int level = setting.level == 0 ? Compression::kDefaultZstdLevel
                                       : std::min(setting.level, Compression::kMaxZstdLevel);
  const size_t length =
      ZSTD_compressCCtx(zstd_.get(), out.data(), out.size(), plain.data(), plain.size(), level);
  return ZSTD_isError(length) == 0 ? std::optional(length) : std::nullopt;
}

std::vector<Cluster> Compressor::compress(Compression setting, BlockIndex first,
                                          std::span<const std::shared_ptr<const Block>> blocks,
                                          uint64_t max_sectors) {
  plain_.resize(kClusterBytes);
  packed_.resize(kClusterBytes);
  uint64_t plain_sectors = 0;
  for (size_t block = 0; block < blocks.size(); ++block) {
    copy_bytes(std::span(plain_).subspan(block * kBlockBytes), *blocks[block]);
    plain_sectors += used_sectors(*blocks[block]);
  }
  const uint64_t worthwhile = plain_sectors - divide_up(plain_sectors, kLeastSavedShare);
  if (worthwhile == 0) {
    return {};
  }
  const Bytes plain = Bytes(plain_).first((blocks.size() - 1) * kBlockBytes +
                                          used_sectors(*blocks.back()) * kSectorBytes);
  const std::optional<size_t> length =
      encode(setting, plain,
             std::span(packed_).first(worthwhile * kSectorBytes).subspan(sizeof(ClusterHeader)));
  if (!length) {
    return {};
  }

  const uint64_t sectors = divide_up(sizeof(ClusterHeader) + *length, kSectorBytes);
  max_sectors = std::max(max_sectors, kSectorsPerBlock);
  if (sectors > max_sectors) {
    const size_t step = divide_up(
        blocks.size(), divide_up(sectors + sectors / 8, max_sectors));  // they shrink less
    std::vector<Cluster> parts;
    for (size_t done = 0; done < blocks.size(); done += step) {
      const auto part = blocks.subspan(done, std::min(step, blocks.size() - done));
      std::ranges::move(compress(setting, first + done, part, max_sectors),
                        std::back_inserter(parts));
    }
    return parts;
  }

  const uint64_t place = first.value % kClusterBlocks;
  edit_as<ClusterHeader>(packed_) = {
      setting.method, static_cast<uint8_t>(place + (place + blocks.size() - 1) * kClusterBlocks),
      static_cast<uint16_t>(*length)};
  auto unpacked = std::make_shared<Unpacked>();
  std::ranges::copy(blocks, unpacked->blocks.begin() + place);
  return {{Packed::of(Pointer::Kind::kCompressed,
                      Bytes(packed_).first(sizeof(ClusterHeader) + *length)),
           std::move(unpacked)}};
}

}  // namespace tracklfs::lfs
