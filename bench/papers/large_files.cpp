// Schindler et al., "Track-aligned Extents", section 5.3, on this file system instead of FFS. The
// baseline is the same code with the fixed segments that mklfs makes where it knows no tracks.
#include <sys/stat.h>

#include <deque>

#include "base/aligned_buffer.hpp"
#include "base/error.hpp"
#include "lfs/volume.hpp"
#include "papers/experiments.hpp"
#include "papers/testbed.hpp"
#include "sim/blank_drive.hpp"

namespace tracklfs::papers {
namespace {

constexpr uint64_t kProgramBufferBytes = 64 * kKiB;
constexpr uint64_t kHeadFileBytes = 200'000;

// In seconds.
struct LargeFileTimes {
  double scan = 0;
  double diff = 0;
  double copy = 0;
  double head = 0;
};

template <typename Work>
double seconds_from_cold(Testbed& testbed, const Work& work) {
  testbed.remount();
  const TimePoint began = testbed.now();
  work();
  testbed.volume().syncer().sync_all();
  return to_seconds(testbed.now() - began);
}

double head_seconds(Testbed& testbed, uint64_t count) {
  std::vector<InodeNumber> files;
  while (files.size() < count) {
    files.push_back(testbed.create(lfs::kRootInode, std::to_string(files.size()), S_IFREG));
    testbed.write(files.back(), 0, kHeadFileBytes);
  }
  return seconds_from_cold(testbed, [&] {
    for (const InodeNumber file : files) {
      testbed.read(file, 0, 1);
    }
  });
}

LargeFileTimes time_large_files(uint64_t file_bytes, std::optional<uint64_t> segment_bytes) {
  Testbed testbed({.model = "atlas10k",
                   .size_bytes = 5 * file_bytes,
                   .cache_bytes = 32 * kMiB,
                   .segment_bytes = segment_bytes,
                   .read_ahead_cap_bytes = 256 * kKiB});
  const InodeNumber first = testbed.create(lfs::kRootInode, "first", S_IFREG);
  const InodeNumber second = testbed.create(lfs::kRootInode, "second", S_IFREG);
  const InodeNumber copy = testbed.create(lfs::kRootInode, "copy", S_IFREG);
  testbed.write(first, 0, file_bytes);
  testbed.write(second, 0, file_bytes);

  // Reads the first file, and does something else after each piece of it.
  const auto along_first = [&](const std::function<void(uint64_t)>& also) {
    return seconds_from_cold(testbed, [&] {
      for (uint64_t offset = 0; offset < file_bytes; offset += kProgramBufferBytes) {
        testbed.read(first, offset, kProgramBufferBytes);
        also(offset);
      }
    });
  };
  return {
      .scan = along_first([](uint64_t) {}),
      .diff = along_first([&](uint64_t at) { testbed.read(second, at, kProgramBufferBytes); }),
      .copy = along_first([&](uint64_t at) { testbed.write(copy, at, kProgramBufferBytes); }),
      .head = head_seconds(testbed, 1000 * file_bytes / (512 * kMiB)),
  };
}

// The drive alone, copying as FFS does: it writes each cluster as soon as it has read it.
double alternating_copy_seconds(uint64_t file_bytes, bool aligned) {
  static constexpr uint64_t kClusterSectors = 256 * kKiB / kSectorBytes;
  sim::BlankDrive drive(sim::load_model("atlas10k+nocache"));
  AlignedBuffer buffer(kClusterSectors * kSectorBytes);
  std::deque<device::IoRequest> in_flight;
  const auto wait_until_left = [&](size_t left) {
    for (; in_flight.size() > left; in_flight.pop_front()) {
      drive.device.wait(in_flight.front());
      drive.device.check(in_flight.front());
    }
  };
  const auto transfer = [&](device::IoRequest::Kind kind, Sector& next) {
    const uint64_t sectors =
        aligned ? drive.device.track_at(next).value().end() - next : kClusterSectors;
    wait_until_left(1);
    drive.device.submit(in_flight.emplace_back(
        device::IoRequest{kind, next, buffer.bytes().first(sectors * kSectorBytes)}));
    next = next + sectors;
  };
  const Sector end{file_bytes / kSectorBytes};
  Sector target = end;
  for (Sector source{0}; source < end;) {
    transfer(device::IoRequest::Kind::kRead, source);
    transfer(device::IoRequest::Kind::kWrite, target);
  }
  wait_until_left(0);
  return to_seconds(drive.clock.now().time_since_epoch());
}

}  // namespace

Findings measure_large_files(uint64_t file_bytes) {
  const LargeFileTimes aligned = time_large_files(file_bytes, std::nullopt);
  const LargeFileTimes fixed = time_large_files(file_bytes, kMiB);
  const double alternating_saving = percent_less(alternating_copy_seconds(file_bytes, true),
                                                 alternating_copy_seconds(file_bytes, false));
  return {{{"unaligned-diff", 69.7, fixed.diff, "s"},
           {"aligned-diff", 56.6, aligned.diff, "s"},
           {"diff-saving", 19, percent_less(aligned.diff, fixed.diff), "%"},
           {"scan-rate", 21.5, ratio(file_bytes, aligned.scan) / 1e6, "MB/s"},
           {"scan-loss", 5, percent_more(aligned.scan, fixed.scan), "%"},
           {"copy-saving", 20, percent_less(aligned.copy, fixed.copy), "%"},
           {"unaligned-copy-over-two-scans", 66, percent_more(fixed.copy, 2 * fixed.scan), "%"},
           {"aligned-copy-over-two-scans", 25, percent_more(aligned.copy, 2 * aligned.scan), "%"},
           {"alternating-copy-saving", 20, alternating_saving, "%"},
           {"first-bytes-loss", 13, percent_more(aligned.head, fixed.head), "%"}}};
}

}  // namespace tracklfs::papers
