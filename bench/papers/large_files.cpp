// Schindler et al., "Track-aligned Extents", section 5.3, on this file system instead of FFS. The
// baseline is the same code with the fixed segments that mklfs makes where it knows no tracks.
#include <sys/stat.h>

#include "base/error.hpp"
#include "lfs/volume.hpp"
#include "papers/experiments.hpp"
#include "papers/testbed.hpp"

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

}  // namespace

Findings measure_large_files(uint64_t file_bytes) {
  const LargeFileTimes aligned = time_large_files(file_bytes, std::nullopt);
  const LargeFileTimes fixed = time_large_files(file_bytes, kMiB);
  return {{{"unaligned-diff", 69.7, fixed.diff, "s"},
           {"aligned-diff", 56.6, aligned.diff, "s"},
           {"diff-saving", 19, percent_less(aligned.diff, fixed.diff), "%"},
           {"scan-rate", 21.5, ratio(file_bytes, aligned.scan) / 1e6, "MB/s"},
           {"scan-loss", 5, percent_more(aligned.scan, fixed.scan), "%"},
           {"copy-saving", 20, percent_less(aligned.copy, fixed.copy), "%"},
           {"first-bytes-loss", 13, percent_more(aligned.head, fixed.head), "%"}}};
}

}  // namespace tracklfs::papers
