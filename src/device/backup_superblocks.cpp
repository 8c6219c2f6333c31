#include "device/backup_superblocks.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <set>
#include <vector>

#include "base/bytes.hpp"
#include "base/file_descriptor.hpp"

namespace tracklfs::device {
namespace {

// A forged superblock may claim any number of copies.
constexpr uint64_t kMaxBackups = 1 << 20;

struct ForeignMagic {
  size_t offset;  // in the superblock
  std::string_view bytes;
};

// The part of a device that one file system may have had. Offsets count from its start.
class FormerVolume {
 public:
  using SectorBytes = std::array<std::byte, kSectorBytes>;

  FormerVolume(const std::string& path, const FileDescriptor& file, Extent extent)
      : path_(path), file_(file), extent_(extent) {}

  uint64_t size() const { return extent_.bytes(); }

  // Zeros where nothing can be read.
  SectorBytes read(uint64_t offset) const {
    SectorBytes sector{};
    return read_into(sector, offset) ? sector : SectorBytes{};
  }

  // Zeroes the sector if it has the magic number, and says whether it had.
  bool wipe_if(uint64_t offset, ForeignMagic magic) const {
    const bool found = as_text(read(offset)).substr(magic.offset).starts_with(magic.bytes);
    if (found) {
      write(SectorBytes{}, offset);
    }
    return found;
  }

  // Writes only the blocks that are not zeros already.
  void zero(uint64_t begin, uint64_t end) const {
    std::vector<std::byte> buffer(end - begin);
    const bool readable = read_into(buffer, begin);
    for (uint64_t done = 0; done < buffer.size(); done += kBlockBytes) {
      const MutableBytes block =
          std::span(buffer).subspan(done, std::min(kBlockBytes, buffer.size() - done));
      if (!readable || !all_zero(block)) {
        zero_bytes(block);
        write(block, begin + done);
      }
    }
  }

 private:
  off_t position(uint64_t offset) const {
    return static_cast<off_t>(byte_offset(extent_.start) + offset);
  }

  bool read_into(MutableBytes data, uint64_t offset) const {
    return offset < size() && data.size() <= size() - offset &&
           pread(file_.get(), data.data(), data.size(), position(offset)) == std::ssize(data);
  }

  void write(Bytes data, uint64_t offset) const {
    if (pwrite(file_.get(), data.data(), data.size(), position(offset)) != std::ssize(data)) {
      fail_errno("{}: cannot erase an old superblock at offset {}", path_, position(offset));
    }
  }

  const std::string& path_;
  const FileDescriptor& file_;
  const Extent extent_;
};

// Where the block groups of ext2, ext3 or ext4 begin. Each may start with a copy.
struct ExtGroups {
  uint64_t block_bytes = 0;
  uint64_t first_block = 0;
  uint64_t blocks_each = 0;
  bool sparse = true;   // only groups 1, and the powers of 3, 5 and 7, have one
  uint64_t blocks = 0;  // in all; for sparse_super2, whose second copy is in the last group

  uint64_t start_of(uint64_t group) const {
    return (first_block + group * blocks_each) * block_bytes;
  }
  auto operator<=>(const ExtGroups&) const = default;
};

struct ExtSuperblock {
  le32 inodes;
  le32 blocks;
  std::array<le32, 3> free_counts;
  le32 first_data_block;
  le32 log_block_kib;
  le32 log_cluster_kib;
  le32 blocks_per_group;
  std::array<std::byte, 64> unneeded;
  le32 read_only_features;
  std::array<std::byte, 232> also_unneeded;
  le32 blocks_high;
};
static_assert(offsetof(ExtSuperblock, read_only_features) == 0x64);
static_assert(offsetof(ExtSuperblock, blocks_high) == 0x150);

// The magic number is not asked for, since wipefs erases only that.
std::optional<ExtGroups> ext_groups_in(const FormerVolume::SectorBytes& sector) {
  static constexpr uint32_t kSparseSuper = 1;
  const auto& super = view_as<ExtSuperblock>(sector);
  if (super.log_block_kib > 6 || super.first_data_block > 1 || super.blocks_per_group < 256 ||
      super.blocks_per_group % 8 != 0) {
    return std::nullopt;
  }
  return ExtGroups{kKiB << super.log_block_kib, super.first_data_block, super.blocks_per_group,
                   (super.read_only_features & kSparseSuper) != 0,
                   uint64_t{super.blocks_high} << 32 | super.blocks};
}

std::vector<uint64_t> ext_backup_offsets(const ExtGroups& groups, uint64_t volume_bytes) {
  const uint64_t fitting = volume_bytes / groups.block_bytes / groups.blocks_each;
  const uint64_t last =
      std::min(fitting, (groups.blocks - std::min(groups.blocks, groups.first_block + 1)) /
                            groups.blocks_each);
  std::vector<uint64_t> offsets{groups.start_of(1), groups.start_of(last)};
  for (const uint64_t base : {3, 5, 7}) {
    for (uint64_t group = base; group <= fitting; group *= base) {
      offsets.push_back(groups.start_of(group));
    }
  }
  for (uint64_t group = 2; !groups.sparse && group < std::min(last, kMaxBackups); ++group) {
    offsets.push_back(groups.start_of(group));
  }
  return offsets;
}

// Without a first superblock, e2fsck tries the default groups of every block size. So does this,
// and every copy that it finds tells of the others.
void wipe_ext_backups(const FormerVolume& volume) {
  static constexpr ForeignMagic kMagic{0x38, "\x53\xef"};
  static constexpr uint64_t kMaxBlocksInGroup = 65528;
  std::set<ExtGroups> known;
  std::vector<ExtGroups> pending;
  const auto learn = [&](const std::optional<ExtGroups>& groups) {
    if (groups && known.insert(*groups).second) {
      pending.push_back(*groups);
    }
  };
  learn(ext_groups_in(volume.read(kKiB)));
  for (uint64_t block = kKiB; block <= 64 * kKiB; block *= 2) {
    for (const uint64_t blocks_each : {8 * block, std::min(8 * block, kMaxBlocksInGroup)}) {
      learn(ExtGroups{block, block == kKiB ? 1U : 0U, blocks_each});
    }
  }
  while (!pending.empty()) {
    const ExtGroups groups = pending.back();
    pending.pop_back();
    for (const uint64_t offset : ext_backup_offsets(groups, volume.size())) {
      if (const auto copy = volume.read(offset); volume.wipe_if(offset, kMagic)) {
        learn(ext_groups_in(copy));
      }
    }
  }
}

struct XfsSuperblock {
  std::array<char, 4> magic;
  boost::endian::big_uint32_t block_bytes;
  std::array<std::byte, 76> unneeded;
  boost::endian::big_uint32_t blocks_per_group;
  boost::endian::big_uint32_t groups;
};
static_assert(offsetof(XfsSuperblock, blocks_per_group) == 84);

// Every allocation group starts with a copy, and xfs_repair searches the whole device for one.
// Where the first is gone, the sizes that mkfs.xfs chooses by default lead to the second.
void wipe_xfs_backups(const FormerVolume& volume) {
  static constexpr ForeignMagic kMagic{0, "XFSB"};
  static constexpr uint64_t kMinGroupBytes = 16 * kMiB;
  std::vector<uint64_t> witnesses{0, kTiB - kBlockBytes};
  for (uint64_t groups = 2; groups <= 32; groups *= 2) {
    witnesses.push_back(divide_up(volume.size() / kBlockBytes, groups) * kBlockBytes);
  }
  for (const uint64_t witness : witnesses) {
    const FormerVolume::SectorBytes sector = volume.read(witness);
    const auto& super = view_as<XfsSuperblock>(sector);
    const uint64_t group_bytes = uint64_t{super.block_bytes} * super.blocks_per_group;
    if (!std::has_single_bit(super.block_bytes.value()) || group_bytes < kMinGroupBytes ||
        group_bytes > kTiB) {
      continue;
    }
    const uint64_t groups =
        std::min<uint64_t>({super.groups, divide_up(volume.size(), group_bytes), kMaxBackups});
    for (uint64_t group = 1; group < groups; ++group) {
      volume.wipe_if(group * group_bytes, kMagic);
    }
  }
}

struct NtfsBootSector {
  std::array<std::byte, 11> jump_and_name;
  le16 sector_bytes;
  std::array<std::byte, 27> unneeded;
  le64 sectors;
};
static_assert(offsetof(NtfsBootSector, sectors) == 0x28);

// The copy follows the volume, which may end before its device does.
void wipe_ntfs_backup(const FormerVolume& volume) {
  const FormerVolume::SectorBytes sector = volume.read(0);
  const auto& boot = view_as<NtfsBootSector>(sector);
  volume.wipe_if(boot.sectors * boot.sector_bytes, {3, "NTFS    "});
}

void wipe_backups_at_fixed_places(const FormerVolume& volume) {
  for (const uint64_t offset : {64 * kMiB, 256 * kGiB}) {
    volume.wipe_if(offset, {0x40, "_BHRfS_M"});
  }
  for (uint64_t offset = kGiB; offset <= kTiB; offset *= 4) {
    volume.wipe_if(offset, {0, "OCFSV2"});
  }
}

// The first megabytes hold both superblocks of F2FS, two labels of ZFS, and the backups of FAT and
// exFAT. The last hold ZFS's other two, those of NILFS2, NTFS, HFS+, UDF and GPT, and the metadata
// of md and of firmware RAID.
void wipe_both_ends(const FormerVolume& volume) {
  const uint64_t bytes = std::min(2 * kMiB, volume.size());
  volume.zero(round_down(volume.size() - bytes, kBlockBytes), volume.size());
  volume.zero(0, bytes);
}

}  // namespace

void wipe_backup_superblocks(const std::string& path, std::span<const Extent> partitions) {
  const FileDescriptor file = FileDescriptor::open(path, O_RDWR);
  posix_fadvise(file.get(), 0, 0, POSIX_FADV_RANDOM);
  const off_t size = std::max<off_t>(lseek(file.get(), 0, SEEK_END), 0);
  const Extent whole{Sector{0}, static_cast<uint64_t>(size) / kSectorBytes};
  std::vector<FormerVolume> volumes{{path, file, whole}};
  for (const Extent partition : partitions) {
    if (partition.start < whole.end()) {
      volumes.emplace_back(
          path, file,
          Extent{partition.start, std::min(partition.sectors, whole.end() - partition.start)});
    }
  }
  // The ends come last, since the superblocks there lead to the rest.
  for (const auto wipe : {wipe_ext_backups, wipe_xfs_backups, wipe_ntfs_backup,
                          wipe_backups_at_fixed_places, wipe_both_ends}) {
    std::ranges::for_each(volumes, wipe);
  }
  if (fsync(file.get()) != 0) {
    fail_errno("{}: cannot erase old superblocks", path);
  }
}

}  // namespace tracklfs::device
