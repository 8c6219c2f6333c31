#include "journal/sector_size.hpp"

#include "base/aligned_buffer.hpp"
#include "journal/skip_model.hpp"

namespace tracklfs::journal {

uint64_t true_sector_bytes(device::BlockDevice& device, Clock& clock, Sector scratch) {
  static constexpr int kTimedRuns = 3;
  static constexpr int kWritesInARun = 4;
  const uint64_t claimed = device.info().physical_sector_bytes;
  if (claimed >= kBlockBytes) {
    return claimed;
  }
  const AlignedBuffer zeros = AlignedBuffer::zeroed(kBlockBytes);
  const Sector first{round_up(scratch.value, kSectorsPerBlock)};
  // A late completion shortens the next write, so runs are timed whole; and the quickest counts.
  const auto time_writes = [&](uint64_t bytes) {
    const auto write = [&](uint64_t block) {
      device.write_durably(first + block * kSectorsPerBlock, zeros.bytes().first(bytes));
      return clock.now();
    };
    Duration quickest = Duration::max();
    for (int run = 0; run < kTimedRuns && quickest >= SkipModel::kMinRevolution; ++run) {
      const TimePoint started = write(0);
      TimePoint ended;
      for (int block = 1; block <= kWritesInARun; ++block) {
        ended = write(block);
      }
      quickest = std::min(quickest, (ended - started) / kWritesInARun);
    }
    return quickest;
  };
  const Duration whole = time_writes(kBlockBytes);
  const bool reads_first =
      whole >= SkipModel::kMinRevolution && time_writes(claimed) > whole * 3 / 2;
  return reads_first ? kBlockBytes : claimed;
}

}  // namespace tracklfs::journal
