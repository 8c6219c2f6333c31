// A volume in memory, in virtual time, with its housekeeper.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/random.hpp"
#include "device/memory_device.hpp"
#include "geom/probe.hpp"
#include "lfs/mkfs.hpp"
#include "lfs/volume.hpp"
#include "maintenance/housekeeper.hpp"
#include "sim/sim_device.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {

struct TestSetup {
  uint64_t device_bytes = 32 * kMiB;
  std::string model;  // of an emulated drive; none answers at once
  uint64_t sector_bytes = kSectorBytes;
  bool probe = true;
  FormatOptions format{.seed = 1};
  VolumeOptions volume{.cache_bytes = 4 * kMiB, .seed = 1};
  CleanerOptions cleaner;
};

// The errno value that `work` throws, or 0.
template <typename Work>
int error_from(const Work& work) {
  try {
    work();
    return 0;
  } catch (const Error& error) {
    return error.code();
  }
}

inline std::string random_text(Random& random, size_t size) {
  std::string text(size, '\0');
  random.fill(std::as_writable_bytes(std::span(text)));
  return text;
}

class TestVolume {
 public:
  explicit TestVolume(TestSetup chosen = {})
      : setup(std::move(chosen)), memory(setup.device_bytes, setup.sector_bytes) {
    if (!setup.model.empty()) {
      drive.emplace(load_model(setup.model), memory, clock);
      setup.format.tracks = setup.probe ? probe_device(*drive, clock).profile.tracks : TrackMap{};
    }
    format_volume(device(), clock, setup.format);
    mount();
  }

  BlockDevice& device() { return drive ? static_cast<BlockDevice&>(*drive) : memory; }
  Volume* operator->() { return &*volume; }
  Parts& parts() { return parts_for_testing(*volume); }
  CostTotals cost() { return parts().meter.totals(); }
  Totals totals() {
    return parts().store.transact([&](Irreversible& tx) {
      parts().usage.apply_changes(tx);
      return tx.totals();
    });
  }

  // Without a close() before it, this is a crash.
  void mount() {
    housekeeper.reset();
    volume.emplace(device(), clock, setup.volume);
    housekeeper.emplace(*volume, setup.cleaner);
  }
  void remount() {
    volume->close();
    mount();
  }
  void catch_up() {
    while (housekeeper->step()) {
    }
  }

  InodeNumber create(const std::string& name, uint32_t type = S_IFREG,
                     InodeNumber directory = kRootInode) {
    const InodeNumber inode = volume->names().create(directory, name, {.mode = type | 0644}).inode;
    volume->inodes().forget(inode, 1);
    return inode;
  }
  size_t write(InodeNumber file, uint64_t offset, std::string_view text) {
    return volume->files().write(file, offset, std::as_bytes(std::span(text)));
  }
  std::string read(InodeNumber file, uint64_t offset, size_t length) {
    std::string text(length, '\0');
    text.resize(volume->files().read(file, offset, std::as_writable_bytes(std::span(text))));
    return text;
  }
  std::string read(InodeNumber file) { return read(file, 0, volume->inodes().stat(file).size); }

  std::vector<SegmentEntry> segments() {
    std::vector<SegmentEntry> all;
    for (uint64_t page = 0; page < parts().super.shape().usage_pages; ++page) {
      parts().store.transact([&](Irreversible& tx) {
        parts().usage.apply_changes(tx);
        std::ranges::copy(parts().usage.page(tx, page).segments(), std::back_inserter(all));
      });
    }
    return all;
  }

  TestSetup setup;
  VirtualClock clock;
  MemoryDevice memory;
  std::optional<SimDevice> drive;
  std::optional<Volume> volume;
  std::optional<Housekeeper> housekeeper;
};

}  // namespace tracklfs::test
