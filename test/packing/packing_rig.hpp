#pragma once

#include "damage/live_damage.hpp"
#include "snapshots/tree_model.hpp"
#include "support/sample_data.hpp"

namespace tracklfs::test {

inline constexpr Compression kZstd{Compression::Method::kZstd};
inline constexpr Compression kLz4{Compression::Method::kLz4};
inline constexpr Compression kOff{Compression::Method::kOff};
inline constexpr uint64_t kClusterSpan = kClusterBlocks * kBlockBytes;

// A volume that is mounted with compression. Its segments take clusters of 16 blocks of text.
class PackingRig : public LiveDamage {
 protected:
  static TestSetup setup_with(Compression compression, uint64_t sector_bytes = kSectorBytes) {
    TestSetup setup{.sector_bytes = sector_bytes};
    setup.format.segment_bytes = 256 * kKiB;
    setup.volume.compression = compression;
    return setup;
  }
  void start(const TestSetup& setup) { disk.emplace(setup); }
  Volume& volume() { return *disk->volume; }

  InodeNumber store(const std::string& name, std::string_view contents) {
    const InodeNumber file = disk->create(name);
    EXPECT_EQ(disk->write(file, 0, contents), contents.size());
    volume().syncer().sync_all();
    return file;
  }
  uint64_t sectors_of(InodeNumber file) { return volume().inodes().stat(file).sectors; }
  MappedBlock block_of(InodeNumber file, uint64_t index) {
    return volume().files().map(file, {index}, 1).at(0);
  }
  // Mounts it again afterwards.
  std::string findings() {
    volume().close();
    std::string text = check_volume(disk->device(), clock, kForChecking).text();
    disk->mount();
    return text;
  }

  std::optional<TestVolume> disk{std::in_place, setup_with(kZstd)};
};

// The parameter is the drive's sector size.
class PackingOnBothDrives : public PackingRig, public testing::WithParamInterface<uint64_t> {
 protected:
  PackingOnBothDrives() { start(setup()); }

  static TestSetup setup() { return setup_with(GetParam() == 512 ? kZstd : kLz4, GetParam()); }
};

}  // namespace tracklfs::test
