#include "journal/sector_size.hpp"

#include "journal/write_timer.hpp"

namespace lfs {

uint64_t true_sector_bytes(BlockDevice& device, Clock& clock, Sector scratch) {
  static constexpr uint64_t kTimedWrites = 5;
  const uint64_t claimed = device.info().physical_sector_bytes;
  if (claimed >= kBlockBytes) {
    return claimed;
  }
  const AlignedBuffer zeros = AlignedBuffer::zeroed(kBlockBytes);
  const Sector first{round_up(scratch.value, kSectorsPerBlock)};
  const auto time_writes = [&](uint64_t bytes) {
    std::vector<Duration> times;
    for (uint64_t block = 0; block < kTimedWrites; ++block) {
      const TimePoint issued = clock.now();
      device.write_durably(first + block * kSectorsPerBlock, zeros.bytes().first(bytes));
      times.push_back(clock.now() - issued);
    }
    return median_timing(times);
  };
  const Duration whole = time_writes(kBlockBytes);
  const bool reads_first =
      whole >= SkipModel::kShortestRevolution && time_writes(claimed) > whole * 3 / 2;
  return reads_first ? kBlockBytes : claimed;
}

}  // namespace lfs
